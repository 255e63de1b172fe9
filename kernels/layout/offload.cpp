#include "kernels/layout/offload.hpp"

#include "graph/program_builder.hpp"

namespace tilesim::kernels {
namespace {

class LoadOffloaded : public Op {
 public:
  std::string name() const override { return "load_state"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  bool has_side_effects() const override { return true; }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Value& state = lowering.inputs[0];
    const std::optional<Frame> frame = builder.frame_of(lowering.inputs[1]);
    const bool is_in_order = frame && lowering.inputs[1].sole_piece()->view.is_dense();
    const Mapping mapping = is_in_order ? frame->mapping : builder.spread(state.type());
    return {Value(builder.copy(builder.reshape(state, mapping.shape()), mapping, Category::Temporaries),
                  state.type())};
  }
};

class StoreOffloaded : public Op {
 public:
  std::string name() const override { return "store_state"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  bool has_side_effects() const override { return true; }
  std::optional<int> overwrites(int /*output*/) const override { return 0; }

  Values lower(const Lowering& lowering) const override {
    const Value& state = lowering.inputs[0];
    lowering.builder.write(lowering.inputs[1], state.sole_piece()->variable,
                           Dims::filled(state.shape().size(), 0));
    return {state};
  }
};

}  // namespace

Tensor load_offloaded(Tensor state, Tensor beside) { return emit<LoadOffloaded>({state, beside}); }

void store_offloaded(Tensor state, Tensor value) { emit<StoreOffloaded>({state, value}); }

}  // namespace tilesim::kernels
