#include "kernels/dropout/codelet.hpp"

#include <Random123/philox.h>

#include <cmath>

namespace tilesim::kernels {
namespace {

/// Sixteen random bits for each number, as the IPU's masking instruction uses.
class Draws {
 public:
  static constexpr double kRange = 65536;

  Draws(const tiles::Vertex& vertex, std::uint64_t stream) : key_{{vertex.seed, stream}} {
    counter_[1] = vertex.step;
    counter_[2] = vertex.replica / vertex.shards;
    counter_[3] = vertex.turn;
  }

  std::uint16_t at(Index number) {
    constexpr Index kPerBlock = 16;
    if (number / kPerBlock != block_) {
      block_ = number / kPerBlock;
      counter_[0] = block_;
      bits_ = Philox()(counter_, key_);
    }
    return static_cast<std::uint16_t>(bits_[number % kPerBlock / 4] >> (number % 4 * 16));
  }

 private:
  using Philox = r123::Philox4x64;

  Philox::key_type key_;
  Philox::ctr_type counter_{};
  Philox::ctr_type bits_{};
  Index block_ = -1;
};

class DropoutCodelet : public tiles::Codelet {
 public:
  explicit DropoutCodelet(DropoutMask mask) : mask_(std::move(mask)) {}

  std::string name() const override { return "dropout"; }
  Index instructions() const override { return 110; }  // Assumed.

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    // Published, as PopLibs' clocks over six workers: 176 to set the seed, 150 to start, 2 for each vector.
    constexpr double kStartSlots = (176 + 150) / 6.0;
    constexpr double kSlotsPerVector = 2;
    const memory::TensorType& cell = shape.outputs[0];
    // A draw has 16 bits, so a mask of bytes comes no faster than one of halves.
    const Index lanes = std::min(vector_lanes(tile, cell.dtype), vector_lanes(tile, memory::DType::Float16));
    const Index vectors = ceil_div(cell.shape.product(), lanes * tile.vector.workers);
    return {slot_cycles(tile, kStartSlots + kSlotsPerVector * static_cast<double>(vectors)), 0,
            cell.shape.product()};
  }

  bool works_in_place() const override { return true; }

  void run(const tiles::Vertex& vertex) const override {
    const Box& cell = vertex.outputs[0].box;
    const bool gives_mask = vertex.inputs.empty();
    std::vector<float> values =
        gives_mask ? std::vector<float>(cell.elements(), 1) : vertex.inputs[0].floats();
    const auto scale = static_cast<float>(gives_mask ? 1 : 1 / (1 - mask_.rate));
    const auto kept_below = static_cast<Index>((1 - mask_.rate) * Draws::kRange);
    const memory::View numbers = mask_.draws.sliced(cell);
    const Index first = numbers.offset + mask_.first_draw.at(vertex.replica, vertex.counters);
    Draws draws(vertex, mask_.stream);
    Dims index = Dims::filled(cell.rank(), 0);
    for (float& value : values) {
      Index number = first;
      for (int axis = 0; axis < index.size(); ++axis) number += index[axis] * numbers.strides[axis];
      value = draws.at(number) < kept_below ? value * scale : 0;
      if (const int bits = mask_.uniform_bits; bits > 0)
        value = std::ldexp(static_cast<float>(draws.at(number) >> (16 - bits)), -bits);
      advance(index, cell.extent);
    }
    vertex.outputs[0].store(values);
  }

 private:
  DropoutMask mask_;
};

}  // namespace

tiles::CodeletPtr dropout_codelet(const DropoutMask& mask) { return std::make_shared<DropoutCodelet>(mask); }

}  // namespace tilesim::kernels
