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

void store_finished(const Formulas& epilogue, std::vector<float> sums, const tiles::Vertex& vertex,
                    int skipped) {
  const tiles::Operand& y = vertex.outputs[0];
  auto operands = load_broadcast<float>(std::span(vertex.inputs).subspan(skipped), y.box.extent);
  operands.insert(operands.begin(), std::move(sums));
  y.store(epilogue.evaluate(operands, y.box.elements()).front());
}

class ProductCodelet : public tiles::Codelet {
 public:
  ProductCodelet(const Method& method, const Window& window, const std::optional<Expr>& epilogue)
      : method_(method), window_(window) {
    if (epilogue) epilogue_.emplace(std::vector{*epilogue});
  }

  std::string name() const override {
    return fmt::format("product<{}, {}, {}>", method_.name(), name_of(method_.mode.input),
                       name_of(method_.mode.partials));
  }

  /// Assumed, from a dense layer's 2.4 KiB of vertex code in a Poplar profile.
  Index instructions() const override { return method_.unit == Method::Unit::Vector ? 120 : 300; }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const Loops share = share_of(shape.inputs[1].shape, shape.outputs[0].shape);
    tiles::VertexCost cost{method_cycles(method_, share, tile), pixels_of(share) * weights_of(share)};
    if (!epilogue_) return cost;
    // The vector unit finishes one row of results while the matrix unit works on the next.
    const Cycles finishing = epilogue_cycles(*epilogue_, shape, 2, shape.outputs[0].dtype, tile);
    cost.cycles =
        method_.unit == Method::Unit::Vector ? cost.cycles + finishing : std::max(cost.cycles, finishing);
    cost.vector_ops = outputs_of(share) * epilogue_->operations();
    return cost;
  }

  void run(const tiles::Vertex& vertex) const override {
    const Loops share = share_of(vertex.inputs[1].box.extent, vertex.outputs[0].box.extent);
    const std::vector<float> x = vertex.inputs[0].floats();
    const std::vector<float> w = vertex.inputs[1].floats();
    std::vector<float> sums(outputs_of(share));
    // Narrow partials are rounded whenever they leave the unit, which is after each block of channels.
    const bool rounds = method_.mode.partials != DType::Float32;
    const Index block =
        rounds && method_.unit == Method::Unit::Matrix ? method_.mode.block_in : share[kChannels];
    for (Index tap = 0; tap < taps_of(share); ++tap) {
      for (Index channel = 0; channel < share[kChannels]; channel += block) {
        add_block({x.data(), vertex.inputs[0].box.extent, w.data(), sums.data(), share}, tap, channel,
                  std::min(block, share[kChannels] - channel));
        if (rounds) round_to(method_.mode.partials, sums.data(), std::ssize(sums));
      }
    }
    if (epilogue_) return store_finished(*epilogue_, std::move(sums), vertex, 2);
    vertex.outputs[0].store(sums);
  }

 private:
  struct Cells {
    const float* x;
    const Dims& x_extent;
    const float* w;
    float* sums;
    const Loops& share;
  };

  /// Adds the products of one tap and some channels, in every group, to every pixel.
  void add_block(const Cells& cells, Index tap, Index channel, Index channels) const {
    const Loops& share = cells.share;
    const Dims x_strides = cells.x_extent.strides();
    const Index y_stride = share[kGroups] * share[kFilters];
    const float* x = cells.x + tap / share[kKernelColumns] * window_[0].dilation * x_strides[1] +
                     tap % share[kKernelColumns] * window_[1].dilation * x_strides[2] + channel;
    const float* w = cells.w + (tap * share[kChannels] + channel) * y_stride;
    // Where x has no halo, all the pixels make one matrix; otherwise each row of the image does.
    const bool one_matrix = cells.x_extent[1] == share[kRows] && cells.x_extent[2] == share[kColumns];
    const Index length = one_matrix ? pixels_of(share) : share[kColumns];
    const Index x_stride = x_strides[2] * (one_matrix ? 1 : window_[1].stride);
    for (Index row = 0; row < pixels_of(share) / length; ++row) {
      const float* pixels =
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
    std::vector<float> sums = vertex.inputs[0].floats();
    const auto elements = static_cast<std::size_t>(vertex.outputs[0].box.elements());
    for (std::size_t part = elements; part < sums.size(); part += elements) {
      for (std::size_t i = 0; i < elements; ++i) sums[i] += sums[part + i];
    }
    sums.resize(elements);
    store_finished(epilogue_, std::move(sums), vertex, 1);
  }

 private:
  Formulas epilogue_;
  DType partials_;
};

}  // namespace

tiles::CodeletPtr product_codelet(const Method& method, const Window& window,
                                  const std::optional<Expr>& epilogue) {
  return std::make_shared<ProductCodelet>(method, window, epilogue);
}

tiles::CodeletPtr finish_codelet(const Expr& epilogue, DType partials) {
  return std::make_shared<FinishCodelet>(epilogue, partials);
}

}  // namespace tilesim::kernels
