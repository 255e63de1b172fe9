// Which nodes are imported, and into which graph. sources.cpp holds inputs, constants and weights.
#include "frontends/import/importer.hpp"

#include "base/words.hpp"
#include "frontends/import/node_call.hpp"
#include "frontends/import/reach.hpp"
#include "frontends/plan_keys.hpp"
#include "graph/op.hpp"

namespace tilesim::frontends {
namespace {

using NodeKind = SourceNode::Kind;

/// A larger constant is computed on the chip, so that importing never takes much time or memory.
constexpr Index kMostFoldedElements = Index{1} << 20;

[[noreturn]] void refuse_too_wide(Index value) {
  refuse("it reads the integer {}, and integers are simulated as int32", value);
}

constexpr const char* kBatchKey = "model.batch";

constexpr std::size_t kUndecidable = 3;

}  // namespace

compiler::Model import_model(const SourceGraph& source, const Dialect& dialect, const LoadOptions& options) {
  compiler::Model model;
  model.plan = read_plan(options.settings);
  if (!options.inference) model.training = read_training(options.settings, options.loss);
  LoadOptions batched = options;
  for (const Field& batch : settings_of(options.settings, "model")) {
    if (batch.key != "batch") continue;
    batched.open_batch = batch.integer();
    if (batched.open_batch < 1) refuse("--set {}: {} is not positive", kBatchKey, batched.open_batch);
  }
  at_place(source.path, [&] { Importer(source, dialect, batched, model).run(); });
  if (options.settings.contains(kBatchKey) && std::ranges::count(model.parameters, "batch") == 0)
    refuse("--set {}: the first dimension of every input is already fixed, by {} or by --shape", kBatchKey,
           source.path);
  return model;
}

Importer::Importer(const SourceGraph& source, const Dialect& dialect, const LoadOptions& options,
                   compiler::Model& model)
    : source_(source), dialect_(dialect), options_(options), model_(model), slots_(source.nodes().size()) {}

std::vector<std::string> Importer::wanted_names() const {
  std::vector<std::string> names = options_.fetches;
  const std::string loss = model_.training ? model_.training->loss : options_.loss;
  if (!loss.empty() && std::ranges::find(names, loss) == names.end()) names.push_back(loss);
  if (names.empty() && source_.outputs.empty())
    refuse("the graph has no outputs; name a tensor with --fetch");
  return names.empty() ? source_.outputs : names;
}

/// The node that gives a tensor, or the layer that makes the weight LAYER/ROLE.
std::optional<int> Importer::owner_of(const std::string& name) const {
  if (const std::optional<Port> port = source_.find(name)) return port->node;
  for (std::size_t slash = name.rfind('/'); slash != std::string::npos && slash > 0;
       slash = name.rfind('/', slash - 1)) {
    const std::optional<Port> layer = source_.find(name.substr(0, slash));
    const OpRule* rule = layer ? dialect_.find(source_.nodes()[layer->node].op) : nullptr;
    if (rule != nullptr && rule->depends == OpRule::Depends::OnRun) return layer->node;
  }
  return std::nullopt;
}

std::vector<int> Importer::needed_by(const std::vector<int>& roots) const {
  const auto needs = [&](int node, std::size_t position) {
    if (source_.nodes()[node].kind == NodeKind::Choice)
      return position == 0 || position == slots_[node].chosen;
    return !given_.contains(node);
  };
  return needed_nodes(source_, roots, needs, [&](int node) { return is_supported(node); });
}

/// Imports each condition, and returns what the roots then need. A branch that is not taken is never read.
std::vector<int> Importer::decide_choices(const std::vector<int>& roots) {
  for (std::size_t decided = 0;; ++decided) {
    std::vector<int> order = needed_by(roots);
    const auto open = std::ranges::find_if(order, [&](int node) {
      return source_.nodes()[node].kind == NodeKind::Choice && slots_[node].chosen == 0;
    });
    if (open == order.end()) return order;
    if (decided == kMostChoices) refuse("a graph may have at most {} conditional results", kMostChoices);
    const SourceNode& choice = source_.nodes()[*open];
    const std::vector<int> before = needed_by({source_.get(choice.inputs[0]).node});
    if (std::ranges::count(before, *open) > 0) refuse("{} depends on itself", choice.describe());
    import_nodes(before);
    const Port condition = resolve(choice.inputs[0]);
    slots_[*open].chosen = kUndecidable;
    if (slots_[condition.node].level >= Level::Run) continue;
    at_place(choice.describe(), [&] {
      const std::vector<double> value = known(condition).doubles();
      if (value.size() != 1) refuse("its condition has {} elements", value.size());
      slots_[*open].chosen = value[0] != 0 ? 1 : 2;
    });
  }
}

void Importer::import_nodes(const std::vector<int>& order) {
  for (const int node : order) {
    for (const std::string& input : source_.nodes()[node].inputs) {
      if (const std::optional<Port> port = source_.find(input)) slots_[port->node].used.insert(port->output);
    }
  }
  for (const int node : order) {
    if (std::exchange(slots_[node].visited, true)) continue;
    const SourceNode& from = source_.nodes()[node];
    at_place(from.describe(), [&] {
      try {
        import_node(node);
      } catch (const Unsupported& reason) {
        if (!options_.list_unsupported) throw;
        slots_[node].level = Level::LeftOut;
        const bool is_type = from.kind > NodeKind::Alias;
        if (++model_.unsupported_ops[is_type ? "type " + from.tensor.type.name : from.op] == 1)
          model_.notes.push_back(from.describe() + ": " + reason.what());
      }
    });
  }
}

void Importer::run() {
  model_.notes = source_.notes;
  read_parameters();
  read_given();
  const std::vector<std::string> wanted = wanted_names();
  std::vector<int> roots;
  for (const std::string& name : wanted) {
    const std::optional<int> owner = owner_of(name);
    roots.push_back(owner ? *owner : source_.get(name).node);
    if (const std::optional<Port> port = source_.find(name)) slots_[port->node].used.insert(port->output);
  }
  for (const int root : roots) slots_[root].is_result = true;
  // What is fed must exist even if nothing reads it.
  std::vector<std::string> requested = wanted;
  for (const std::string& name : keys_of(options_.feed_shapes)) {
    const std::optional<int> owner = owner_of(name);
    if (!owner) continue;
    roots.push_back(*owner);
    requested.push_back(name);
  }

  const std::vector<int> order = decide_choices(roots);
  check_supported(order);
  import_nodes(order);
  if (!model_.unsupported_ops.empty())
    model_.notes.emplace_back("the figures leave out the unsupported ops and all that depend on them");

  model_.graph.origin = {};
  for (const std::string& name : requested) name_requested(name);
  set_constant_weights();
  Tensors outputs;
  for (const std::string& name : wanted) {
    if (slots_[*owner_of(name)].level == Level::LeftOut) continue;
    outputs.push_back(model_.graph.get(name));
    model_.outputs.push_back(name);
  }
  if (model_.unsupported_ops.empty()) model_.graph.prune(ids_of(outputs));
  if (!unset_weights_.empty()) {
    model_.notes.push_back(fmt::format("the file gives no value for {} of its weights, such as '{}'",
                                       unset_weights_.size(), unset_weights_.front()));
  }
}

bool Importer::is_supported(int node) const {
  const SourceNode& from = source_.nodes()[node];
  return from.kind == NodeKind::Op ? dialect_.find(from.op) != nullptr : slots_[node].chosen != kUndecidable;
}

void Importer::check_supported(const std::vector<int>& order) {
  std::map<std::string, int>& unsupported = model_.unsupported_ops;
  for (const int node : order) {
    if (!is_supported(node)) ++unsupported[source_.nodes()[node].op];
  }
  std::string skipped;
  for (const int position : control_dependencies(source_, order)) {
    const SourceNode& node = source_.nodes()[position];
    if (node.changes_state) ++unsupported[node.op];
    if (skipped.empty() && node.kind == NodeKind::Op && !node.inputs.empty() && node.op != "Switch")
      skipped = node.describe();
  }
  if (!skipped.empty())
    model_.notes.push_back(skipped + " and its like are not run: only control inputs lead to them");
  if (unsupported.empty() || options_.list_unsupported) return;
  std::vector<std::string> counts;
  std::set<std::string> advice;
  for (const auto& [op, uses] : unsupported) {
    counts.push_back(fmt::format("{} ({})", op, uses));
    advice.insert(dialect_.advice(op));
  }
  std::string message = fmt::format("these {} ops are not supported: {}", dialect_.name, join(counts));
  for (const std::string& sentence : advice) message += sentence.empty() ? "" : "; " + sentence;
  refuse("{}", message);
}

void Importer::import_node(int node) {
  if (!is_supported(node)) return;
  const SourceNode& from = source_.nodes()[node];
  Slot& slot = slots_[node];
  const auto is_left_out = [&](const std::string& name) {
    return !name.empty() && slots_[source_.get(name).node].level == Level::LeftOut;
  };
  const bool is_given = given_.contains(node);
  const std::vector<std::string> inputs =
      from.kind == NodeKind::Choice ? std::vector{from.inputs[slot.chosen]} : from.inputs;
  if (!is_given && std::ranges::any_of(inputs, is_left_out)) return;
  if (from.kind == NodeKind::Op) return import_op(node);
  if (from.kind > NodeKind::Alias && (from.kind != NodeKind::Input || inputs.empty() || is_given))
    return declare_source(node);
  if (inputs.empty() || std::ranges::count(inputs, "") > 0) refuse("an input is missing");
  for (const std::string& name : inputs) slot.aliases.push_back(resolve(name));
  slot.level = slots_[slot.aliases[0].node].level;
}

void Importer::import_op(int node) {
  const SourceNode& from = source_.nodes()[node];
  const OpRule& rule = *dialect_.find(from.op);
  Slot& slot = slots_[node];
  slot.level = rule.depends == OpRule::Depends::OnRun ? Level::Run
               : slot.is_result                       ? Level::Both
                                                      : Level::Folded;
  slot.cause = node;
  for (const std::string& name : from.inputs) {
    if (name.empty() || rule.depends != OpRule::Depends::OnInputs) continue;
    const Slot& input = slots_[resolve(name).node];
    if (input.level <= slot.level) continue;
    slot.level = input.level;
    slot.cause = input.cause;
  }
  if (slot.level != Level::Run) fold_op(node, rule);
  if (slot.level == Level::Folded) return;

  model_.graph.begin_layer({from.name, from.op, source_.path});
  slot.built = build(node, rule, main_);
  for (int output = 0; output < std::ssize(slot.built); ++output)
    name_tensor(slot.built[output], from.output_name(output));
  if (!slot.built.empty() && !source_.find(from.name)) name_tensor(slot.built[0], from.name);
}

void Importer::fold_op(int node, const OpRule& rule) {
  Slot& slot = slots_[node];
  const auto first = std::ssize(scratch_graph_.nodes());
  slot.scratch = build(node, rule, scratch_);
  for (const Tensor& result : slot.scratch) {
    if (result && result.shape().product() > kMostFoldedElements) slot.level = Level::Both;
  }
  // A slice's "to the end" is the largest int64. It may be rearranged on its way there, but not computed
  // with.
  const auto added = std::span(scratch_graph_.nodes()).subspan(first);
  for (const std::string& name : source_.nodes()[node].inputs) {
    const Slot* input = name.empty() ? nullptr : &slots_[resolve(name).node];
    if (input == nullptr || !input->too_wide || input->scratch.empty()) continue;
    const Tensor wide = output_of(input->scratch, resolve(name));
    const auto reads_it = [&](const graph::Node& reader) {
      return std::ranges::count(reader.inputs, wide.id) > 0;
    };
    if (std::ranges::count(slot.scratch, wide) > 0 || std::ranges::any_of(added, reads_it))
      slot.too_wide = input->too_wide;
  }
  if (slot.too_wide && !std::ranges::all_of(added, &graph::Op::is_view, &graph::Node::op))
    refuse_too_wide(*slot.too_wide);
}

Tensors Importer::build(int node, const OpRule& rule, Workspace& workspace) {
  NodeCall call(*this, node, workspace);
  Tensors results = rule.one != nullptr ? Tensors{rule.one(call)} : rule.many(call);
  call.refuse_unread(dialect_.inert_attributes);
  return results;
}

void Importer::name_tensor(Tensor tensor, const std::string& name) {
  if (tensor && !name.empty() && !model_.graph.find(name)) model_.graph.name(tensor, name);
}

void Importer::name_requested(const std::string& name) {
  if (!source_.find(name) || slots_[*owner_of(name)].level == Level::LeftOut) return;
  at_place(source_.producer(name)->describe(), [&] {
    try {
      name_tensor(tensor(resolve(name), main_), name);
    } catch (const Unsupported&) {
      if (!options_.list_unsupported) throw;
      ++model_.unsupported_ops[source_.producer(name)->op];
      slots_[*owner_of(name)].level = Level::LeftOut;
    }
  });
}

Port Importer::resolve(const std::string& name) const {
  const Port port = source_.get(name);
  const std::vector<Port>& aliases = slots_[port.node].aliases;
  if (port.output < std::ssize(aliases)) return aliases[port.output];
  if (port.output > 0 && source_.nodes()[port.node].kind != NodeKind::Op) output_of({}, port);
  return port;
}

Tensor Importer::output_of(const Tensors& results, Port port) const {
  if (port.output < std::ssize(results) && results[port.output]) return results[port.output];
  throw Unsupported(fmt::format("output {} of {} does not exist or is not implemented", port.output,
                                source_.nodes()[port.node].describe()));
}

memory::TensorType Importer::type_of(Port port) const {
  const Slot& slot = slots_[port.node];
  if (slot.declared) return slot.declared->type;
  return output_of(slot.level == Level::Run ? slot.built : slot.scratch, port).type();
}

Tensor Importer::tensor(Port port, Workspace& workspace) {
  Slot& slot = slots_[port.node];
  const bool in_model = &workspace == &main_;
  if (in_model && slot.too_wide) refuse_too_wide(*slot.too_wide);
  Tensors& results = in_model ? slot.built : slot.scratch;
  if (slot.declared) {
    if (results.empty()) results = {add_source(port.node, workspace)};
  } else if (in_model && slot.level == Level::Folded) {
    output_of(slot.scratch, port);
    results.resize(slot.scratch.size());
    if (!results[port.output]) results[port.output] = folded_constant(port);
  }
  return output_of(results, port);
}

Tensor Importer::folded_constant(Port port) {
  const memory::HostTensor& value = known(port);
  const memory::DType dtype = main_.simulated(value.dtype);
  const std::vector<double> numbers = value.doubles();
  if (numbers.size() > 1 && std::ranges::count(numbers, numbers[0]) == std::ssize(numbers))
    return fill(model_.graph, {dtype, value.shape}, numbers[0]);
  return model_.graph.constant(value, dtype);
}

const memory::HostTensor& Importer::known(Port port, bool saturating) {
  const Slot& slot = slots_[port.node];
  if (slot.level == Level::Run) {
    const SourceNode& cause = source_.nodes()[slot.cause];
    if (cause.kind == NodeKind::Op)
      throw Unsupported(fmt::format("it needs a value when compiling that {} computes", cause.describe()));
    throw Unsupported(fmt::format(
        "it needs a value when compiling that depends on '{0}', which is fed or may change; give that with "
        "--const {0}=FILE.npy",
        cause.output_name(0)));
  }
  if (slot.too_wide && !saturating) refuse_too_wide(*slot.too_wide);
  return *folder_.value_of(tensor(port, scratch_));
}

}  // namespace tilesim::frontends
