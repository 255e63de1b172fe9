#include "compiler/schedule/form_lowering.hpp"

#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {

using memory::Space;

Values lower_in_form(GraphLowering& lowering, Work work) {
  ProgramBuilder& builder = lowering.builder();
  const Form& form = work.task.forms[work.form];
  const auto to_main = [&](const Value& value) {
    if (lies_in(builder, value, Space::Main)) return value;
    return spill(builder, value, builder.variable(value.pieces()[0].variable).name);
  };
  // The host and views take any layout, since they only index.
  for (std::size_t i = 0; i < work.inputs.size() && !work.op.is_view(); ++i) {
    Value& input = work.inputs[i];
    if (const auto layout = form.inputs[i].layout) input = convert(builder, input, *layout);
    if (form.inputs[i].space == Space::Main) input = to_main(input);
  }
  Values results = lowering.lower(work.op, work.inputs, work.outputs, work.variant, work.form);
  for (std::size_t i = 0; i < results.size() && !work.op.is_view(); ++i) {
    if (const auto layout = form.outputs[i].layout) results[i] = produce_in(builder, results[i], *layout);
    if (form.outputs[i].space == Space::Main) results[i] = to_main(results[i]);
  }
  return results;
}

}  // namespace tilesim::compiler
