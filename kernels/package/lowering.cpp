#include "kernels/package/use.hpp"

namespace tilesim::kernels {
namespace {

using memory::Layout;
using memory::Space;

/// Whether the value's variables have the layout, so that a codelet could read them as they are.
bool is_laid_out(const ProgramBuilder& builder, const Value& value, const std::optional<Layout>& layout) {
  return std::ranges::all_of(value.pieces(), [&](const Piece& piece) {
    const tiles::Variable& stored = builder.variable(piece.variable);
    return stored.layout == layout.value_or(stored.layout) &&
           (stored.layout == Layout::Flat || stored.mapping.shape() == value.shape());
  });
}

bool is_whole_in_main_memory(const ProgramBuilder& builder, const Value& value) {
  const Piece* piece = value.sole_piece();
  if (piece == nullptr || !piece->shifts.empty()) return false;
  const tiles::Variable& stored = builder.variable(piece->variable);
  return stored.space == Space::Main && piece->view.is_dense() &&
         piece->view.is_permutation_of(stored.mapping.shape().product());
}

/// The variables that the codelet reads. Settles in `form` how and where it finds each.
std::vector<VariableId> bind_inputs(const Lowering& lowering, const std::vector<Grid>& grids, int first_tile,
                                    bool uses_port, Form& form) {
  ProgramBuilder& builder = lowering.builder;
  std::vector<VariableId> variables(form.inputs.size());
  std::vector<std::size_t> staged;
  std::vector<Need> needs;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Value& value = lowering.inputs[i];
    const bool as_it_is = is_laid_out(builder, value, form.inputs[i].layout);
    if (uses_port && form.inputs[i].space == Space::Main && as_it_is &&
        is_whole_in_main_memory(builder, value)) {
      variables[i] = builder.add_alias(value.sole_piece()->variable, grids[i]);
    } else {
      staged.push_back(i);
      needs.push_back({value, {grids[i], first_tile}, 0, !as_it_is});
    }
  }
  const auto first_new = static_cast<VariableId>(builder.program().variables.size());
  const std::vector<VariableId> gathered = builder.gather(needs);
  for (std::size_t need = 0; need < needs.size(); ++need) variables[staged[need]] = gathered[need];
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const VariableId owner = builder.program().storage_of(variables[i]);
    tiles::Variable& stored = builder.program().variables[owner];
    if (owner >= first_new) stored.layout = form.inputs[i].layout.value_or(Layout::Flat);
    form.inputs[i] = {stored.layout, stored.space};
  }
  return variables;
}

}  // namespace

Values lower_package_op(const PackageUse& use, const package::Implementation& implementation, Form form,
                        const Lowering& lowering) {
  ProgramBuilder& builder = lowering.builder;
  const std::vector<Grid> grids =
      share_among_tiles(use, builder.target().tiles, lowering.outputs.front().dtype);
  const Grid& shares = grids.back();
  const auto in_main = [](const OperandForm& operand) { return operand.space == Space::Main; };
  // The port reaches whole variables, from the first tile. Strips and tiles' shares are staged by DMA.
  const bool uses_port =
      builder.target().tiles.vector.main_bandwidth > 0 && shares.span() == 1 &&
      shares.shape() == Dims(use.whole.outputs.front().shape) &&
      (std::ranges::any_of(form.inputs, in_main) || std::ranges::any_of(form.outputs, in_main));
  const int first_tile = uses_port ? 0 : builder.lay(shares).first_tile;
  const std::vector<VariableId> inputs = bind_inputs(lowering, grids, first_tile, uses_port, form);

  std::vector<VariableId> outputs;
  Values results;
  for (std::size_t i = 0; i < lowering.outputs.size(); ++i) {
    const TensorType& type = lowering.outputs[i];
    if (!uses_port) form.outputs[i].space = Space::Tcm;
    const Grid grid = type.shape == shares.shape() ? shares : Grid::single(type.shape);
    outputs.push_back(in_main(form.outputs[i])
                          ? builder.add_in_main_memory(builder.label.name, type, Category::Activations)
                          : builder.add_variable("", type.dtype, {grid, first_tile}, Category::Activations));
    builder.program().variables[outputs.back()].layout = *form.outputs[i].layout;
    results.push_back(builder.value_of(outputs.back()));
  }
  builder.compute(package_codelet(use, implementation, form), inputs, outputs);
  return results;
}

}  // namespace tilesim::kernels
