#include "frontends/tensorflow/freeze.hpp"

#include "frontends/import/reach.hpp"
#include "frontends/tensorflow/graph_def.hpp"
#include "frontends/tensorflow/tensorflow.hpp"
#include "graph/initial_values.hpp"

namespace tilesim::frontends {
namespace {

/// Without the variables' initialisers.
std::vector<int> forward_nodes(const SourceGraph& source, const std::vector<std::string>& names) {
  std::vector<int> roots;
  roots.reserve(names.size());
  for (const std::string& name : names) roots.push_back(source.get(name).node);
  const auto needs = [&](int node, std::size_t /*position*/) {
    return source.nodes()[node].kind != SourceNode::Kind::Variable;
  };
  return needed_nodes(source, roots, needs, [](int /*node*/) { return false; });
}

memory::HostTensor first_value(const SourceGraph& source, const std::string& variable, std::uint64_t seed,
                               Evaluator evaluate) {
  compiler::Model model =
      import_model(source, tensorflow_dialect(), {.evaluate = evaluate, .fetches = {variable}});
  return graph::initial_value(model.graph.get(variable).info(), seed);
}

}  // namespace

FrozenGraph freeze_graph_def(const std::string& path, const memory::NamedTensors& weights,
                             const std::vector<std::string>& fetches, std::uint64_t seed,
                             Evaluator evaluate) {
  const std::string content = read_graph_def_file(path);
  SourceGraph source = parse_graph_def(content, graph_def_format(path), path);
  classify_nodes(source);
  Freezing freezing;
  FrozenGraph frozen;
  bool any_saved = false;
  for (const int position :
       at_place(path, [&] { return forward_nodes(source, fetches.empty() ? source.outputs : fetches); })) {
    const SourceNode& node = source.nodes()[position];
    if (node.changes_state)
      refuse("{}: {} changes a variable; name the forward graph's outputs with --fetch", path,
             node.describe());
    freezing.kept.insert(node.name);
    const auto saved = weights.find(node.name);
    if (saved != weights.end() && node.kind >= SourceNode::Kind::Constant) {
      const Dims shape = at_place(node.describe(), [&] { return node.tensor.shape(); });
      if (saved->second.shape != shape) {
        refuse("'{}' was saved as {}, and the model needs {}", node.name, to_string(saved->second.shape),
               to_string(shape));
      }
      freezing.constants.insert(*saved);
      any_saved = true;
    } else if (node.kind == SourceNode::Kind::Variable) {
      freezing.constants[node.name] = first_value(source, node.name, seed, evaluate);
      frozen.notes.push_back(
          fmt::format("no saved weight is called '{}', which keeps its initial value", node.name));
    }
  }
  if (freezing.kept.empty()) refuse("{}: the graph has no outputs; name a tensor with --fetch", path);
  if (!any_saved && !weights.empty())
    refuse("the model has none of the saved weights, such as '{}'", weights.begin()->first);
  frozen.graph_def = rewrite_graph_def(content, graph_def_format(path), freezing);
  return frozen;
}

}  // namespace tilesim::frontends
