#include "frontends/tensorflow/tensorflow.hpp"

#include "frontends/tensorflow/graph_def.hpp"

namespace tilesim::frontends {
namespace {

using graph::Initializer;
using TfKind = SourceNode::Kind;

const std::map<std::string, TfKind>& source_kinds() {
  static const std::map<std::string, TfKind> kKinds{{"Placeholder", TfKind::Input},
                                                    {"PlaceholderV2", TfKind::Input},
                                                    {"PlaceholderWithDefault", TfKind::Input},
                                                    {"Const", TfKind::Constant},
                                                    {"Variable", TfKind::Variable},
                                                    {"VariableV2", TfKind::Variable},
                                                    {"VarHandleOp", TfKind::Variable},
                                                    {"Identity", TfKind::Alias},
                                                    {"IdentityN", TfKind::Alias},
                                                    {"CheckNumerics", TfKind::Alias},
                                                    {"ReadVariableOp", TfKind::Alias},
                                                    {"Snapshot", TfKind::Alias}};
  return kKinds;
}

bool mentions(const std::string& op, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return op.find(word) != std::string::npos; });
}

bool is_update(const std::string& op) {
  return op.starts_with("Assign") || op.starts_with("Apply") ||
         (op.starts_with("Scatter") && op != "ScatterNd") ||
         mentions(op, {"ResourceApply", "SparseApply", "ResourceScatter"});
}

std::string tensorflow_advice(const std::string& op) {
  if (mentions(op, {"Grad", "Backprop"}) || is_update(op)) {
    return "import only the forward graph, without TensorFlow's gradient and update ops: name its tensors "
           "with "
           "--fetch or --loss, and tilesim differentiates and trains it";
  }
  return op == "Merge" ? "a condition must be known when compiling; give it with --const" : "";
}

/// The Switch at the start of the branch that gives this tensor.
std::optional<Port> switch_behind(const SourceGraph& source, const std::string& name) {
  // Each tensor with the number of inner conditions that it lies within.
  std::vector<std::pair<std::string, int>> open{{name, 0}};
  std::set<int> seen;
  while (!open.empty()) {
    auto [next, depth] = std::move(open.back());
    open.pop_back();
    const std::optional<Port> port = source.find(next);
    if (!port || !seen.insert(port->node).second) continue;
    const SourceNode& node = source.nodes()[port->node];
    if (node.op == "Switch" && depth-- == 0) return port;
    if (node.op == "Merge") ++depth;
    for (const auto* inputs : {&node.inputs, &node.after}) {
      for (const std::string& input : *inputs) open.emplace_back(input, depth);
    }
  }
  return std::nullopt;
}

/// A Merge of the two sides of a Switch is a choice. A loop's stays an op, which is not supported.
void make_choices(SourceGraph& source) {
  std::map<int, std::vector<std::string>> choices;
  for (int at = 0; at < std::ssize(source.nodes()) && choices.size() <= kMostChoices; ++at) {
    const SourceNode& node = source.nodes()[at];
    if (node.op != "Merge" || node.inputs.size() != 2) continue;
    const std::optional<Port> first = switch_behind(source, node.inputs[0]);
    const std::optional<Port> second = switch_behind(source, node.inputs[1]);
    if (!first || !second || std::max(first->output, second->output) != 1 || first->output == second->output)
      continue;
    const std::vector<std::string>& switched = source.nodes()[first->node].inputs;
    if (switched.size() == 2 && !switched[1].empty())
      choices[at] = {switched[1], node.inputs[second->output], node.inputs[first->output]};
  }
  for (auto& [at, inputs] : choices) {
    source.nodes()[at].kind = TfKind::Choice;
    source.nodes()[at].inputs = std::move(inputs);
  }
}

void declare_tensor(SourceNode& node) {
  const auto stored = node.attributes.find(node.kind == TfKind::Constant ? "value" : "shape");
  node.tensor.rank = StoredTensor::Rank::Unknown;
  if (stored != node.attributes.end() && stored->second.tensor)
    node.tensor = std::move(*stored->second.tensor);
  if (node.kind == TfKind::Constant) return;
  if (const auto dtype = node.attributes.find("dtype"); dtype != node.attributes.end() && dtype->second.type)
    node.tensor.type = *dtype->second.type;
}

std::optional<Initializer> draw_of(const std::string& op) {
  if (mentions(op, {"RandomUniform"}) && !mentions(op, {"Int"}))
    return Initializer{Initializer::Kind::Uniform, 0, 1};
  if (mentions(op, {"TruncatedNormal"}) && !mentions(op, {"Parameterized"}))
    return Initializer{Initializer::Kind::TruncatedNormal, 0, 1};
  if (mentions(op, {"RandomStandardNormal", "RandomNormal"}))
    return Initializer{Initializer::Kind::Normal, 0, 1};
  return std::nullopt;
}

/// TensorFlow's initialisers are a fill, or a draw that is scaled and shifted. Any other value is folded.
void set_first_value(const SourceGraph& source, SourceNode& variable, const std::string& value) {
  constexpr int kLongestChain = 8;
  Initialization how;
  std::vector<std::string> operands;
  const SourceNode* node = source.producer(value);
  for (int length = 0; node != nullptr && length < kLongestChain; ++length) {
    const bool is_step = node->inputs.size() == 2 && (node->op == "Add" || node->op == "AddV2" ||
                                                      node->op == "Mul" || node->op == "Fill");
    if (is_step) {
      how.steps.insert(how.steps.begin(),
                       node->op == "Mul" ? Initialization::Step::Multiply : Initialization::Step::Add);
      operands.insert(operands.begin(), node->inputs[1]);
    }
    if (const std::optional<Initializer> draw =
            is_step && node->op == "Fill" && length == 0 ? Initializer{} : draw_of(node->op)) {
      how.draw = *draw;
      variable.initialization = how;
      variable.inputs = operands;
      return;
    }
    if (node->op == "Fill" || (!is_step && (node->op != "Identity" || node->inputs.empty()))) break;
    node = source.producer(node->inputs[0]);
  }
  variable.inputs = {value};
}

/// Of a variable's assignments, its own initialiser is NAME/Assign. Others count only if `init` runs them.
void find_initializers(SourceGraph& source) {
  const SourceNode* init = source.producer("init");
  const std::set<std::string> run_by_init =
      init == nullptr ? std::set<std::string>{} : std::set(init->after.begin(), init->after.end());
  for (SourceNode& node : source.nodes()) {
    if ((node.op != "Assign" && node.op != "AssignVariableOp") || node.inputs.size() != 2) continue;
    const std::optional<Port> target = source.find(node.inputs[0]);
    if (!target || source.nodes()[target->node].kind != TfKind::Variable) continue;
    SourceNode& variable = source.nodes()[target->node];
    if (node.name == variable.name + "/Assign" ||
        (run_by_init.contains(node.name) && variable.inputs.empty())) {
      node.initializes = {variable.name};
      variable.initialization.reset();
      set_first_value(source, variable, node.inputs[1]);
    }
  }
}

/// Initialisers, savers, summaries and assertions are no part of the model.
bool is_housekeeping(const SourceNode& node) {
  return node.changes_state || node.name.starts_with("save/") ||
         mentions(node.op,
                  {"NoOp", "Assert", "Summary", "Save", "Restore", "IsInitialized", "IsVariableInitialized"});
}

/// The tensors that ops compute and that no other op of the model reads.
std::vector<std::string> final_tensors(const SourceGraph& source) {
  std::set<std::string> read;
  for (const SourceNode& node : source.nodes()) {
    for (const std::string& name : node.after) read.insert(name);
    // A summary of the loss does not make the loss any less a result.
    if (mentions(node.op, {"Summary"})) continue;
    for (const std::string& name : node.inputs) read.insert(name.substr(0, name.rfind(':')));
  }
  std::vector<std::string> results;
  std::vector<std::string> sources;
  for (const SourceNode& node : source.nodes()) {
    if (read.contains(node.name) || is_housekeeping(node)) continue;
    // A condition leaves identities of its own switch behind.
    const SourceNode* fork =
        node.op == "Identity" && node.inputs.size() == 1 ? source.producer(node.inputs[0]) : nullptr;
    if (fork != nullptr && fork->op == "Switch") continue;
    const SourceNode* shown =
        node.kind == TfKind::Alias && !node.inputs.empty() ? source.producer(node.inputs[0]) : &node;
    (shown == nullptr || shown->kind <= TfKind::Alias ? results : sources).push_back(node.name);
  }
  return results.empty() ? sources : results;
}

}  // namespace

void classify_nodes(SourceGraph& source) {
  bool is_frozen = true;
  for (SourceNode& node : source.nodes()) {
    node.changes_state = is_update(node.op);
    // tf.nn.conv2d_transpose emits the gradient's op, in the forward graph.
    if (node.op == "Conv2DBackpropInput" && !mentions(node.name, {"gradient", "_grad/"}))
      node.op = "Conv2DTranspose";
    if (const auto kind = source_kinds().find(node.op); kind != source_kinds().end())
      node.kind = kind->second;
    if (node.kind > TfKind::Alias) declare_tensor(node);
    is_frozen = is_frozen && node.kind != TfKind::Variable;
  }
  for (SourceNode& node : source.nodes()) {
    if (is_frozen && node.kind == TfKind::Constant && node.tensor.could_be_weight())
      node.kind = TfKind::Parameter;
  }
  find_initializers(source);
  source.outputs = final_tensors(source);
  make_choices(source);
}

const Dialect& tensorflow_dialect() {
  static const Dialect kDialect = [] {
    Dialect dialect{.name = "TensorFlow",
                    .inert_attributes = {"N", "use_cudnn_on_gpu", "validate_indices", "grad_a", "grad_b",
                                         "grad_x", "grad_y", "bad_indices_policy"},
                    .advice = tensorflow_advice};
    for (const auto& entry : source_kinds()) dialect.source_ops.insert(entry.first);
    dialect.source_ops.insert({"If", "Merge", "PartitionedCall", "StatefulPartitionedCall", "StatelessIf"});
    add_tensorflow_arrays(dialect);
    add_tensorflow_math(dialect);
    add_tensorflow_networks(dialect);
    return dialect;
  }();
  return kDialect;
}

compiler::Model load_tensorflow_model(const std::string& path, const LoadOptions& options) {
  SourceGraph source = parse_graph_def(read_graph_def_file(path), graph_def_format(path), path);
  classify_nodes(source);
  return import_model(source, tensorflow_dialect(), options);
}

}  // namespace tilesim::frontends
