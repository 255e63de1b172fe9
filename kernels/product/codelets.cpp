#include "kernels/product/codelets.hpp"

#include "kernels/elementwise/formulas.hpp"
#include "kernels/product/gemm.hpp"

namespace tilesim::kernels {
namespace {

constexpr int kOutputRank = 5;

Dims output_extent(const Dims& extent) { return extent.sub(extent.size() - kOutputRank, extent.size()); }

Loops share_of(const Dims& w, const Dims& output) {
  const Dims y = output_extent(output);
  return {y[0], y[1], y[2], y[3], y[4], w[0], w[1], w[2]};
}

/// The cost of an epilogue's loop: `skipped` inputs stand for its operand 0.
Cycles epilogue_cycles(const Formulas& epilogue, tiles::VertexShape shape, int skipped, DType sums,
                       const tiles::TileSpec& tile) {
  shape.inputs.erase(shape.inputs.begin(), shape.inputs.begin() + skipped);
  shape.inputs.insert(shape.inputs.begin(), {sums, shape.outputs[0].shape});
  return slot_cycles(tile, loop_slots(epilogue, shape, tile));
}

template <typename Number>
std::vector<Number> load_cell(const tiles::Operand& cell) {
  if constexpr (std::is_same_v<Number, float>) return cell.floats();
  if constexpr (std::is_same_v<Number, double>) return cell.doubles();
}

template <typename Number>
void store_finished(const Formulas& epilogue, std::vector<Number> sums, const tiles::Vertex& vertex,
                    int skipped) {
  const tiles::Operand& y = vertex.outputs[0];
  auto operands = load_broadcast<Number>(std::span(vertex.inputs).subspan(skipped), y.box.extent);
  operands.insert(operands.begin(), std::move(sums));
  y.store(epilogue.evaluate(operands, y.box.elements()).front());
}

class ProductCodelet : public tiles::Codelet {
 public:
  ProductCodelet(const Method& method, const Window& window, const Decoding& decoding,
                 const std::optional<Expr>& epilogue)
      : method_(method), window_(window), decoding_(decoding) {
    if (decoding.widening) widening_.emplace(std::vector{*decoding.widening});
    if (epilogue) epilogue_.emplace(std::vector{*epilogue});
  }

  std::string name() const override {
    return fmt::format("product<{}, {}, {}>", method_.name(), name_of(method_.mode.input),
                       name_of(method_.mode.partials));
  }

  /// Assumed, from a dense layer's 2.4 KiB of vertex code in a Poplar profile.
  Index instructions() const override { return method_.unit == Method::Unit::Vector ? 120 : 300; }
  bool uses_matrix_unit() const override { return method_.unit != Method::Unit::Vector; }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const Loops share = share_of(shape.inputs[1].shape, shape.outputs[0].shape);
    tiles::VertexCost cost{method_cycles(method_, share, tile), pixels_of(share) * weights_of(share)};
    // The vector unit widens the next weights and finishes the last results while the matrix unit works.
    Cycles on_vector_unit = 0;
    if (widening_) {
      const Index vectors =
          ceil_div(weights_of(share), vector_lanes(tile, method_.mode.input) * tile.vector.workers);
      on_vector_unit = slot_cycles(tile, static_cast<double>(vectors) * widening_->slots(method_.mode.input));
      cost.vector_ops = weights_of(share) * widening_->operations();
    }
    if (epilogue_) {
      on_vector_unit +=
          epilogue_cycles(*epilogue_, shape, 2 + decoding_.operands, shape.outputs[0].dtype, tile);
      cost.vector_ops += outputs_of(share) * epilogue_->operations();
    }
    cost.cycles = method_.unit == Method::Unit::Vector ? cost.cycles + on_vector_unit
                                                       : std::max(cost.cycles, on_vector_unit);
    return cost;
  }

  void run(const tiles::Vertex& vertex) const override {
    is_float(vertex.inputs[0].dtype) ? run_as<float>(vertex) : run_as<double>(vertex);
  }

 private:
  template <typename Number>
  struct Cells {
    const Number* x;
    const Dims& x_extent;
    const Number* w;
    Number* sums;
    const Loops& share;
  };

  template <typename Number>
  void run_as(const tiles::Vertex& vertex) const {
    const Box& weights = vertex.inputs[1].box;
    const Loops share = share_of(weights.extent, vertex.outputs[0].box.extent);
    std::vector<Number> x = load_cell<Number>(vertex.inputs[0]);
    auto stored =
        load_broadcast<Number>(std::span(vertex.inputs).subspan(1, 1 + decoding_.operands), weights.extent);
    std::vector<Number> w =
        std::move(widening_ ? widening_->evaluate(stored, weights.elements()).front() : stored.front());
    for (const auto& [cell, zero] : {std::pair(&x, decoding_.x_zero), std::pair(&w, decoding_.w_zero)}) {
      if (zero == 0) continue;
      for (Number& code : *cell) code -= static_cast<Number>(zero);
    }
    std::vector<Number> sums(outputs_of(share));
    // Narrow partials are rounded whenever they leave the unit, which is after each block of channels.
    const bool rounds = bits_of(method_.mode.partials) < 32;
    const Index block =
        rounds && method_.unit == Method::Unit::Matrix ? method_.mode.block_in : share[kChannels];
    for (Index tap = 0; tap < taps_of(share); ++tap) {
      for (Index channel = 0; channel < share[kChannels]; channel += block) {
        add_block<Number>({x.data(), vertex.inputs[0].box.extent, w.data(), sums.data(), share}, tap, channel,
                          std::min(block, share[kChannels] - channel));
        if constexpr (std::is_same_v<Number, float>) {
          if (rounds) round_to(method_.mode.partials, sums.data(), std::ssize(sums));
        }
      }
    }
    if (epilogue_) return store_finished(*epilogue_, std::move(sums), vertex, 2 + decoding_.operands);
    vertex.outputs[0].store(sums);
  }

  /// Adds the products of one tap and some channels, in every group, to every pixel.
  template <typename Number>
  void add_block(const Cells<Number>& cells, Index tap, Index channel, Index channels) const {
    const Loops& share = cells.share;
    const Dims x_strides = cells.x_extent.strides();
    const Index y_stride = share[kGroups] * share[kFilters];
    const Number* x = cells.x + tap / share[kKernelColumns] * window_[0].dilation * x_strides[1] +
                      tap % share[kKernelColumns] * window_[1].dilation * x_strides[2] + channel;
    const Number* w = cells.w + (tap * share[kChannels] + channel) * y_stride;
    // Where x has no halo, all the pixels make one matrix; otherwise each row of the image does.
    const bool one_matrix = cells.x_extent[1] == share[kRows] && cells.x_extent[2] == share[kColumns];
    const Index length = one_matrix ? pixels_of(share) : share[kColumns];
    const Index x_stride = x_strides[2] * (one_matrix ? 1 : window_[1].stride);
    for (Index row = 0; row < pixels_of(share) / length; ++row) {
      const Number* pixels =
          x + row / share[kRows] * x_strides[0] + row % share[kRows] * window_[0].stride * x_strides[1];
      for (Index group = 0; group < share[kGroups]; ++group) {
        multiply_add({pixels + group * x_strides[3], x_stride}, {w + group * share[kFilters], y_stride},
                     {cells.sums + row * length * y_stride + group * share[kFilters], y_stride}, length,
                     channels, share[kFilters]);
      }
    }
  }

  Method method_;
  Window window_;
  Decoding decoding_;
  std::optional<Formulas> widening_;
  std::optional<Formulas> epilogue_;
};

class FinishCodelet : public tiles::Codelet {
 public:
  FinishCodelet(const Expr& epilogue, DType partials) : epilogue_({epilogue}), partials_(partials) {}

  std::string name() const override {
    return fmt::format("finish_product<{}, {} ops>", name_of(partials_), epilogue_.operations());
  }

  /// Assumed: sharing out the work and the loop over partial sums, then the epilogue's own instructions.
  Index instructions() const override { return 80 + 2 * whole_cycles(epilogue_.slots(partials_)); }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const Index elements = shape.outputs[0].shape.product();
    const Index parts = shape.inputs[0].shape.product() / elements;
    return {summing_cycles(elements, parts, partials_, shape.outputs[0].dtype, tile) +
                epilogue_cycles(epilogue_, shape, 1, partials_, tile),
            0, elements * (parts - 1 + epilogue_.operations())};
  }

  void run(const tiles::Vertex& vertex) const override {
    is_float(partials_) ? run_as<float>(vertex) : run_as<double>(vertex);
  }

 private:
  template <typename Number>
  void run_as(const tiles::Vertex& vertex) const {
    std::vector<Number> sums = load_cell<Number>(vertex.inputs[0]);
    const auto elements = static_cast<std::size_t>(vertex.outputs[0].box.elements());
    for (std::size_t part = elements; part < sums.size(); part += elements) {
      for (std::size_t i = 0; i < elements; ++i) sums[i] += sums[part + i];
    }
    sums.resize(elements);
    store_finished(epilogue_, std::move(sums), vertex, 1);
  }

  Formulas epilogue_;
  DType partials_;
};

}  // namespace

tiles::CodeletPtr product_codelet(const Method& method, const Window& window, const Decoding& decoding,
                                  const std::optional<Expr>& epilogue) {
  return std::make_shared<ProductCodelet>(method, window, decoding, epilogue);
}

tiles::CodeletPtr finish_codelet(const Expr& epilogue, DType partials) {
  return std::make_shared<FinishCodelet>(epilogue, partials);
}

}  // namespace tilesim::kernels
