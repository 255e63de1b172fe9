#include "kernels/pooling/codelets.hpp"

#include <cmath>
#include <limits>

namespace tilesim::kernels {
namespace {

// Assumed: a worker takes one vector of channels of one window, and loads and combines one tap in each slot.
constexpr double kPoolStartSlots = 40;
constexpr double kAddBackSlotsPerTap = 2;  // Load, add and store.
constexpr double kFindMaxSlotsPerTap = 3;  // Load, compare and select.
constexpr Index kPoolInstructions = 150;

struct Pixel {
  Index row = 0;
  Index column = 0;
};

/// Where the channels of a pixel start in a cell.
Index offset_in(const Box& cell, Index sample, Pixel pixel) {
  return ((sample * cell.extent[1] + pixel.row - cell.origin[1]) * cell.extent[2] + pixel.column -
          cell.origin[2]) *
         cell.extent[3];
}

bool holds_pixel(const Box& cell, Pixel pixel) {
  return pixel.row >= cell.origin[1] && pixel.row < cell.end(1) && pixel.column >= cell.origin[2] &&
         pixel.column < cell.end(2);
}

/// Calls visit(sample, offset in the cell, taps that lie in the image) for each window of the cell.
template <typename Visit>
void for_each_window(const PoolSpec& spec, const Box& cell, Visit visit) {
  const auto& [down, across] = spec.window;
  const Box image = Box::whole(spec.image);
  std::vector<Pixel> taps;
  for (Index row = cell.origin[1]; row < cell.end(1); ++row) {
    for (Index column = cell.origin[2]; column < cell.end(2); ++column) {
      taps.clear();
      for (Index tap = 0; tap < spec.taps(); ++tap) {
        const Pixel pixel{down.first_input(row) + tap / across.size * down.dilation,
                          across.first_input(column) + tap % across.size * across.dilation};
        if (holds_pixel(image, pixel)) taps.push_back(pixel);
      }
      for (Index sample = 0; sample < cell.extent[0]; ++sample)
        visit(sample, offset_in(cell, sample, {row, column}), taps);
    }
  }
}

float divisor_of(const PoolSpec& spec, const std::vector<Pixel>& taps) {
  return static_cast<float>(spec.pooling == Pooling::Average ? std::ssize(taps) : spec.taps());
}

tiles::VertexCost window_cost(const memory::TensorType& windows, Index taps, double slots_per_tap,
                              const tiles::TileSpec& tile) {
  // A wide vector holds the channels of several pixels.
  const Index lanes = vector_lanes(tile, windows.dtype);
  const Index grain = std::max<Index>(1, lanes / rows_in_vector(tile));
  const Index vectors =
      ceil_div(windows.shape.sub(0, 3).product() * round_up(windows.shape[3], grain), lanes);
  const double each = tile.vector.window_slots + static_cast<double>(taps) * slots_per_tap;
  return {
      slot_cycles(tile, kPoolStartSlots + static_cast<double>(ceil_div(vectors, tile.vector.workers)) * each),
      0, windows.shape.product() * taps};
}

class PoolCodelet : public tiles::Codelet {
 public:
  explicit PoolCodelet(const PoolSpec& spec) : spec_(spec) {}

  std::string name() const override { return spec_.name(); }
  Index instructions() const override { return kPoolInstructions; }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    return window_cost(shape.outputs[0], spec_.taps(), 1, tile);
  }

  void run(const tiles::Vertex& vertex) const override {
    const std::vector<float> image = vertex.inputs[0].floats();
    const Box& cell = vertex.outputs[0].box;
    const Index channels = cell.extent[3];
    const bool is_max = spec_.pooling == Pooling::Max;
    std::vector<float> result(cell.elements(), is_max ? -std::numeric_limits<float>::infinity() : 0);
    for_each_window(spec_, cell, [&](Index sample, Index offset, const std::vector<Pixel>& taps) {
      float* to = &result[offset];
      for (const Pixel tap : taps) {
        const float* from = &image[offset_in(vertex.inputs[0].box, sample, tap)];
        if (is_max) {
          for (Index c = 0; c < channels; ++c)
            to[c] = from[c] > to[c] || std::isnan(from[c]) ? from[c] : to[c];
        } else {
          for (Index c = 0; c < channels; ++c) to[c] += from[c];
        }
      }
      if (is_max) return;
      const float divisor = divisor_of(spec_, taps);
      for (Index c = 0; c < channels; ++c) to[c] /= divisor;
    });
    if (!is_float(vertex.outputs[0].dtype)) {
      for (float& code : result) code = std::nearbyint(code);
    }
    vertex.outputs[0].store(result);
  }

 private:
  PoolSpec spec_;
};

class PoolGradientCodelet : public tiles::Codelet {
 public:
  PoolGradientCodelet(const PoolSpec& spec, const Dims& origin) : spec_(spec), origin_(origin) {}

  std::string name() const override { return spec_.name() + "_gradient"; }
  Index instructions() const override { return kPoolInstructions; }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const double per_tap = kAddBackSlotsPerTap + (spec_.pooling == Pooling::Max ? kFindMaxSlotsPerTap : 0);
    tiles::VertexCost cost = window_cost(shape.inputs[0], spec_.taps(), per_tap, tile);
    const Index zeroing = ceil_div(shape.outputs[0].bytes(), tile.vector.bytes * tile.vector.workers);
    cost.cycles += slot_cycles(tile, static_cast<double>(zeroing));
    return cost;
  }

  void run(const tiles::Vertex& vertex) const override {
    const bool is_max = spec_.pooling == Pooling::Max;
    const std::vector<float> dy = vertex.inputs[0].floats();
    const std::vector<float> image = is_max ? vertex.inputs[1].floats() : std::vector<float>();
    Box cell = vertex.outputs[0].box;
    for (const int axis : {1, 2}) cell.origin[axis] += origin_[axis];
    std::vector<float> dx(cell.elements());
    for_each_window(
        spec_, vertex.inputs[0].box, [&](Index sample, Index offset, const std::vector<Pixel>& taps) {
          const auto add = [&](Pixel tap, Index channel, float value) {
            if (holds_pixel(cell, tap)) dx[offset_in(cell, sample, tap) + channel] += value;
          };
          for (Index c = 0; c < cell.extent[3] && !taps.empty(); ++c) {
            if (is_max) {
              const auto value = [&](Pixel tap) {
                return image[offset_in(vertex.inputs[1].box, sample, tap) + c];
              };
              const auto first_max = std::max_element(taps.begin(), taps.end(),
                                                      [&](Pixel a, Pixel b) { return value(a) < value(b); });
              add(*first_max, c, dy[offset + c]);
            } else {
              for (const Pixel tap : taps) add(tap, c, dy[offset + c] / divisor_of(spec_, taps));
            }
          }
        });
    vertex.outputs[0].store(dx);
  }

 private:
  PoolSpec spec_;
  Dims origin_;
};

}  // namespace

tiles::CodeletPtr pool_codelet(const PoolSpec& spec) { return std::make_shared<PoolCodelet>(spec); }

tiles::CodeletPtr pool_gradient_codelet(const PoolSpec& spec, const Dims& origin) {
  return std::make_shared<PoolGradientCodelet>(spec, origin);
}

}  // namespace tilesim::kernels
