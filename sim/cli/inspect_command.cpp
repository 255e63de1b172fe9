#include <nlohmann/json.hpp>

#include "base/words.hpp"
#include "compiler/summary.hpp"
#include "sim/cli/shared_options.hpp"
#include "traces/json.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

using traces::Json;

std::vector<const graph::TensorInfo*> model_inputs(const graph::Graph& graph) {
  std::vector<const graph::TensorInfo*> inputs;
  for (int id = 0; id < graph.tensor_count(); ++id) {
    if (graph.info(id).role == graph::Role::Input) inputs.push_back(&graph.info(id));
  }
  return inputs;
}

/// Null for a layer that gives no tensor of its name.
const memory::TensorType* layer_output(const graph::Graph& graph, const graph::Layer& layer) {
  const auto found = graph.names().find(layer.name);
  return found == graph.names().end() ? nullptr : &graph.info(graph.current(found->second)).type;
}

Json tensor_object(const std::string& name, const memory::TensorType* type) {
  Json object{{"name", name}};
  if (type == nullptr) return object;
  object["dtype"] = memory::name_of(type->dtype);
  object["shape"] = std::vector<Index>(type->shape.begin(), type->shape.end());
  return object;
}

std::string inspection_json(const compiler::Model& model, const compiler::GraphSummary& summary) {
  Json inputs = Json::array();
  for (const graph::TensorInfo* input : model_inputs(model.graph))
    inputs.push_back(tensor_object(input->name, &input->type));
  Json layers = Json::array();
  for (const graph::Layer& layer : model.graph.layers()) {
    const compiler::LayerTotals& totals = summary.layers.at(layers.size());
    Json object = tensor_object(layer.name, layer_output(model.graph, layer));
    object["op"] = layer.op;
    object["parameters"] = totals.parameters;
    object["flops"] = totals.flops;
    layers.push_back(std::move(object));
  }
  return traces::json_text({{"format", 1},
                            {"model", model.name},
                            {"parameters", summary.total.parameters},
                            {"flops", summary.total.flops},
                            {"unsupported_ops", keys_of(model.unsupported_ops)},
                            {"inputs", inputs},
                            {"outputs", model.outputs},
                            {"layers", layers}});
}

std::string inspection_text(const compiler::Model& model, const compiler::GraphSummary& summary) {
  using traces::grouped;
  std::vector<traces::TextRow> rows{{"name", "op", "output", "parameters", "FLOPs"}};
  for (const graph::TensorInfo* input : model_inputs(model.graph)) {
    rows.push_back({input->name, "input", to_string(input->type)});
  }
  for (std::size_t at = 0; at < summary.layers.size(); ++at) {
    const graph::Layer& layer = model.graph.layers()[at];
    const memory::TensorType* output = layer_output(model.graph, layer);
    rows.push_back({layer.name, layer.op, output != nullptr ? to_string(*output) : "",
                    grouped(summary.layers[at].parameters), grouped(summary.layers[at].flops)});
  }
  std::string text = fmt::format("{}\n{}: {} layers, {} parameters, {} in one forward pass\n",
                                 traces::text_table(rows, "lllrr"), model.name, summary.layers.size(),
                                 grouped(summary.total.parameters),
                                 traces::scaled(static_cast<double>(summary.total.flops), "FLOP"));
  std::vector<std::string> unsupported;
  for (const auto& [op, uses] : model.unsupported_ops)
    unsupported.push_back(fmt::format("{} ({})", op, uses));
  return unsupported.empty() ? text : text + "ops that are not supported: " + join(unsupported) + "\n";
}

/// Most exported models leave their batch open, and listing their ops should not need one.
compiler::Model load_with_any_batch(JobSpec spec) {
  try {
    return load_job(spec).model;
  } catch (const InputError&) {
    spec.open_batch = 1;
    compiler::Model model = load_job(spec).model;
    model.notes.emplace_back("the open batch is taken as 1; --shape gives another");
    return model;
  }
}

int inspect_model(const Arguments& arguments, const Console& console) {
  JobSpec spec = read_job_spec(arguments);
  spec.list_unsupported = true;
  const compiler::Model model = load_with_any_batch(spec);
  const compiler::GraphSummary summary = compiler::summarize(model.graph);
  for (const std::string& note : model.notes) console.tell("note: " + note);
  print_result(inspection_json(model, summary), inspection_text(model, summary), "", arguments, console);
  return kExitDone;
}

const RegisterCommand kInspectCommand({
    .name = "inspect",
    .operands = "MODEL",
    .summary = "List ops, shapes, parameters, FLOPs, and every op that is not supported.",
    .option_groups = {machine_options(), json_options(), model_options()},
    .run = inspect_model,
});

}  // namespace
}  // namespace tilesim::sim
