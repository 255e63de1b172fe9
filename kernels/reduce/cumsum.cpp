#include "graph/layer.hpp"
#include "graph/program_builder.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

struct Scan {
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;
};

/// Its cells hold all of the axis.
class CumsumCodelet : public tiles::Codelet {
 public:
  explicit CumsumCodelet(const Scan& scan) : scan_(scan) {}

  std::string name() const override { return "cumsum"; }
  Index instructions() const override { return 60; }  // Assumed.

  /// A worker walks the axis for one vector of the elements that follow it.
  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    constexpr Index kStartSlots = 28;  // Assumed, like the next.
    constexpr Index kSlotsPerStep = 2;
    const auto& [dtype, cell] = shape.outputs[0];
    const Index walks =
        cell.sub(0, scan_.axis).product() * ceil_div(cell.strides()[scan_.axis], vector_lanes(tile, dtype));
    const Index slots = kStartSlots + ceil_div(walks, tile.vector.workers) * cell[scan_.axis] * kSlotsPerStep;
    return {slot_cycles(tile, static_cast<double>(slots)), 0, cell.product()};
  }

  void run(const tiles::Vertex& vertex) const override {
    const Dims& cell = vertex.outputs[0].box.extent;
    const Index length = cell[scan_.axis];
    const Index inner = cell.strides()[scan_.axis];
    std::vector<double> values = vertex.inputs[0].doubles();
    for (Index walk = 0; walk < cell.product() / length; ++walk) {
      double sum = 0;
      for (Index step = 0; step < length; ++step) {
        const Index position = scan_.reverse ? length - 1 - step : step;
        double& value = values[(walk / inner * length + position) * inner + walk % inner];
        const double before = sum;
        sum += value;
        value = scan_.exclusive ? before : sum;
      }
    }
    vertex.outputs[0].store(values);
  }

 private:
  Scan scan_;
};

class Cumsum : public Op {
 public:
  explicit Cumsum(const Scan& scan) : scan_(scan) {}

  std::string name() const override { return "cumsum"; }
  void describe(Fingerprint& print) const override { print.add(scan_.axis, scan_.exclusive, scan_.reverse); }
  Types infer(const Types& inputs) const override { return inputs; }
  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return inputs[0].shape.product();
  }

  Tensors gradient(const Backward& backward) const override {
    return {cumsum(backward.output_gradients[0], scan_.axis, scan_.exclusive, !scan_.reverse)};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace::elementwise(inputs[0].shape, inputs).keep_whole(scan_.axis);
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Mapping mapping = builder.spread(lowering.outputs[0], {scan_.axis});
    const std::vector<VariableId> sources = builder.gather({{lowering.inputs[0], mapping}});
    const VariableId y =
        builder.add_variable(name(), lowering.outputs[0].dtype, mapping, Category::Activations);
    builder.compute(std::make_shared<CumsumCodelet>(scan_), sources, {y});
    return {builder.value_of(y)};
  }

 private:
  Scan scan_;
};

const RegisterLayer kCumsumLayer({
    .name = "cumsum",
    .summary = "Running sums along an axis.",
    .parameters = {{"axis", "0", "the axis"},
                   {"exclusive", "false", "leave each element out of its own sum"},
                   {"reverse", "false", "start from the end"}},
    .build =
        [](const LayerCall& layer) {
          return Tensors{
              cumsum(layer.input(), layer.integer("axis"), layer.flag("exclusive"), layer.flag("reverse"))};
        },
});

}  // namespace

Tensor cumsum(Tensor x, Index axis, bool exclusive, bool reverse) {
  return emit<Cumsum>({x}, Scan{normalize_axis(axis, x.rank()), exclusive, reverse});
}

}  // namespace tilesim::kernels
