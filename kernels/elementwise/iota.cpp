#include <numeric>

#include "graph/program_builder.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

class IotaCodelet : public tiles::Codelet {
 public:
  explicit IotaCodelet(Index first) : first_(first) {}

  std::string name() const override { return "iota"; }
  Index instructions() const override { return 24; }  // Assumed.

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    constexpr double kStartSlots = 20;  // Assumed.
    const Formulas increment({Expr::operand(0) + 1});
    return {slot_cycles(tile, kStartSlots + loop_slots(increment, shape, tile)), 0,
            shape.outputs[0].shape[0]};
  }

  void run(const tiles::Vertex& vertex) const override {
    const tiles::Operand& output = vertex.outputs.front();
    std::vector<double> values(output.box.elements());
    std::iota(values.begin(), values.end(), static_cast<double>(first_ + output.box.origin[0]));
    output.store(values);
  }

 private:
  Index first_;
};

class Iota : public Op {
 public:
  Iota(Index first, Index count) : first_(first), count_(count) {}

  std::string name() const override { return "iota"; }
  Types infer(const Types& /*inputs*/) const override { return {{DType::Int32, {count_}}}; }

  std::optional<Strip> strip(const Types& /*inputs*/, const Box& box) const override {
    return Strip{std::make_shared<Iota>(first_ + box.origin[0], box.extent[0]), {}};
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const VariableId result = builder.add_variable("iota", DType::Int32, builder.spread(lowering.outputs[0]),
                                                   Category::Activations);
    builder.compute(std::make_shared<IotaCodelet>(first_), {}, {result});
    return {builder.value_of(result)};
  }

 private:
  Index first_;
  Index count_;
};

}  // namespace

Tensor iota(Graph& graph, Index count) { return graph.add(std::make_shared<Iota>(0, count), {}).front(); }

}  // namespace tilesim::kernels
