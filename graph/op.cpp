#include "graph/op.hpp"

#include "graph/value.hpp"

namespace tilesim::graph {

Tensors Op::gradient(const Backward& /*backward*/) const {
  refuse("the path to the loss leads through '{}', which has no gradient", name());
}

std::vector<Form> Op::forms(const Planning& planning) const {
  const Form flat{"flat", std::vector<OperandForm>(planning.inputs.size()),
                  std::vector<OperandForm>(planning.outputs.size())};
  const std::vector<memory::Layout>& layouts = planning.target.tiles.matrix.layouts;
  if (!works_on_croutons() || std::ranges::find(layouts, memory::Layout::Crouton) == layouts.end())
    return {flat};
  Form crouton = flat;
  crouton.name = "crouton";
  bool has_images = false;
  const auto mark_images = [&](const Types& types, std::vector<OperandForm>& operands) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types[i].shape.size() != 4 || types[i].shape[1] * types[i].shape[2] == 1) continue;
      operands[i].layout = memory::Layout::Crouton;
      has_images = true;
    }
  };
  mark_images(planning.inputs, crouton.inputs);
  mark_images(planning.outputs, crouton.outputs);
  return has_images ? std::vector{flat, crouton} : std::vector{flat};
}

std::string fingerprint_of(const Op& op, const Types& inputs) {
  Fingerprint print;
  op.describe(print.add(op.name(), inputs));
  return print.bytes();
}

Values Op::lower(const Lowering& /*lowering*/) const {
  throw_internal_error("every op is decomposed or lowered");
}

}  // namespace tilesim::graph
