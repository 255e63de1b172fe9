#include <numeric>

#include "graph/program_builder.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

class IotaCodelet : public tiles::Codelet {
 public:
  explicit IotaCodelet(tiles::LoopIndex first) : first_(std::move(first)) {}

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
    std::iota(values.begin(), values.end(),
              static_cast<double>(first_.at(vertex.replica, vertex.counters) + output.box.origin[0]));
    output.store(values);
  }

 private:
  tiles::LoopIndex first_;
};

class Iota : public Op {
 public:
  Iota(tiles::LoopIndex first, Index count) : first_(std::move(first)), count_(count) {}

  std::string name() const override { return "iota"; }
  void describe(Fingerprint& print) const override { print.add(first_, count_); }
  bool varies() const override { return !first_.terms.empty(); }
  Types infer(const Types& /*inputs*/) const override { return {{DType::Int32, {count_}}}; }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace::elementwise({count_}, inputs);
  }
  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    return std::make_shared<Iota>(first_ + part.origin[0], part.box.extent[0]);
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const VariableId result = builder.add_variable("iota", DType::Int32, builder.spread(lowering.outputs[0]),
                                                   Category::Activations);
    builder.compute(std::make_shared<IotaCodelet>(first_), {}, {result});
    return {builder.value_of(result)};
  }

 private:
  tiles::LoopIndex first_;
  Index count_;
};

}  // namespace

Tensor iota(Graph& graph, Index count) {
  return graph.add(std::make_shared<Iota>(tiles::LoopIndex{}, count), {}).front();
}

}  // namespace tilesim::kernels
