#include "graph/matcher.hpp"

#include <set>

namespace tilesim::graph {
namespace {

/// Keeps the work at each node bounded.
constexpr std::size_t kMostViewsSkipped = 8;

bool only_reorders(const Op& op) {
  return op.is_view() && (op.name() == "reshape" || op.name() == "transpose");
}

bool bind_label(std::map<std::string, TensorId>& labels, const std::string& label, TensorId tensor) {
  return label.empty() || labels.emplace(label, tensor).first->second == tensor;
}

}  // namespace

Matcher::Matcher(const RewriteJob& job) : job_(job), facts_(job.graph.tensor_count()) {
  const Graph& graph = job.graph;
  for (const TensorId id : job.kept) ++facts_[graph.current(id)].readers;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool writes =
        node->op->has_side_effects() || (node->op->is_view() && facts_[node->outputs[0]].changes);
    for (const TensorId input : node->inputs) {
      Facts& facts = facts_[graph.current(input)];
      ++facts.readers;
      facts.changes = facts.changes || writes;
    }
  }
}

void Matcher::index_new_nodes() {
  facts_.resize(graph().tensor_count());
  for (; indexed_ < std::ssize(graph().nodes()); ++indexed_) {
    const Node& node = graph().nodes()[indexed_];
    if (node.op->has_side_effects()) last_side_effect_ = indexed_;
    const bool steady = node.op->is_view() && std::ranges::all_of(node.inputs, [&](TensorId id) {
                          return is_steady(graph().tensor(id));
                        });
    for (const TensorId output : node.outputs) {
      facts_[output].producer = indexed_;
      facts_[output].changes = !steady;
    }
  }
}

bool Matcher::matches(const Rule& rule, const Node& root) {
  if (!rule.pattern.accepts(*root.op) || root.op->has_side_effects() || root.outputs.empty() ||
      job_.is_left_alone(root.origin.layer)) {
    return false;
  }
  index_new_nodes();
  rule_ = &rule;
  root_ = &root;
  Attempt attempt;
  bind_label(attempt.labels, rule.pattern.label, root.outputs[0]);
  return solve_node(rule.pattern, root, std::move(attempt));
}

/// A replacement runs where the root stood, so the inner nodes must be free to move there.
bool Matcher::may_join(int node) const {
  if (node <= last_side_effect_) return false;
  const Origin& origin = graph().nodes()[node].origin;
  return origin.phase == root_->origin.phase && origin.stage == root_->origin.stage &&
         !job_.is_left_alone(origin.layer);
}

bool Matcher::solve(Attempt attempt) {
  if (attempt.goals.empty()) {
    found_ = std::move(attempt);
    return is_self_contained(found_) && (!rule_->constraint || rule_->constraint(*this));
  }
  auto [pattern, tensor] = attempt.goals.back();
  attempt.goals.pop_back();
  if (!pattern->accepts)
    return bind_label(attempt.labels, pattern->label, tensor) && solve(std::move(attempt));

  std::vector<int> views;
  for (int at = facts_[tensor].producer; may_join(at); at = facts_[tensor].producer) {
    const Node& node = graph().nodes()[at];
    attempt.inner_nodes.push_back(at);
    if (node.outputs[0] == tensor && pattern->accepts(*node.op)) {
      attempt.views[pattern->label] = std::move(views);
      return bind_label(attempt.labels, pattern->label, tensor) &&
             solve_node(*pattern, node, std::move(attempt));
    }
    if (!pattern->skips_views || !only_reorders(*node.op) || views.size() == kMostViewsSkipped) break;
    views.push_back(at);
    tensor = node.inputs[0];
  }
  return false;
}

bool Matcher::solve_node(const Pattern& pattern, const Node& node, Attempt attempt) {
  const auto solve_with = [&](const std::vector<TensorId>& inputs) {
    if (inputs.size() != pattern.operands.size()) return false;
    Attempt next = attempt;
    for (std::size_t i = 0; i < inputs.size(); ++i) next.goals.push_back({&pattern.operands[i], inputs[i]});
    return solve(std::move(next));
  };
  const std::vector<TensorId> reversed(node.inputs.rbegin(), node.inputs.rend());
  switch (pattern.order) {
    case Pattern::Operands::InOrder: return solve_with(node.inputs);
    case Pattern::Operands::EitherOrder: return solve_with(node.inputs) || solve_with(reversed);
    case Pattern::Operands::AnyOne: {
      std::vector<TensorId> latest_first = reversed;
      std::ranges::stable_sort(latest_first, std::greater{},
                               [&](TensorId id) { return facts_[id].producer; });
      return std::ranges::any_of(latest_first, [&](TensorId id) { return solve_with({id}); });
    }
    case Pattern::Operands::Unchecked: break;
  }
  return solve(std::move(attempt));
}

bool Matcher::is_self_contained(const Attempt& attempt) const {
  const std::set<int> inner(attempt.inner_nodes.begin(), attempt.inner_nodes.end());
  std::map<TensorId, int> reads;
  for (const TensorId input : root_->inputs) ++reads[input];
  for (const int node : inner) {
    for (const TensorId input : graph().nodes()[node].inputs) ++reads[input];
  }
  return std::ranges::all_of(inner, [&](int node) {
    return std::ranges::all_of(graph().nodes()[node].outputs,
                               [&](TensorId output) { return facts_[output].readers == reads[output]; });
  });
}

Tensors Matcher::replace(const Rule& rule) {
  const int first_new = indexed_;
  Tensors results = rule.replacement(*this);
  const Types wanted = graph().types(root_->outputs);
  if (results.size() != wanted.size())
    refuse("it gives {} results in place of {}", results.size(), wanted.size());
  index_new_nodes();
  for (int node = first_new; node < indexed_; ++node) {
    for (const TensorId input : graph().nodes()[node].inputs) ++facts_[input].readers;
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].type() != wanted[i])
      refuse("it gives {} in place of {}", to_string(results[i].type()), to_string(wanted[i]));
    facts_[results[i].id].readers += facts_[root_->outputs[i]].readers;
  }
  release_inputs(*root_);
  return results;
}

void Matcher::release_inputs(const Node& node) {
  const auto is_unread = [&](TensorId id) { return facts_[id].readers == 0; };
  for (std::vector<TensorId> open = node.inputs; !open.empty();) {
    Facts& facts = facts_[open.back()];
    open.pop_back();
    if (--facts.readers > 0 || facts.producer < 0) continue;
    const Node& maker = graph().nodes()[facts.producer];
    if (!maker.op->has_side_effects() && std::ranges::all_of(maker.outputs, is_unread))
      open.insert(open.end(), maker.inputs.begin(), maker.inputs.end());
  }
}

Tensor Matcher::operator[](const std::string& label) const {
  ensure(found_.labels.contains(label), "a rule uses only the labels of its pattern");
  return graph().tensor(found_.labels.at(label));
}

Node Matcher::producer(Tensor tensor) const {
  if (std::ranges::count(root_->outputs, tensor.id) > 0) return *root_;
  const int node = facts_.at(tensor.id).producer;
  return node < 0 ? Node{} : graph().nodes()[node];
}

std::vector<Node> Matcher::views_of(const std::string& label) const {
  std::vector<Node> views;
  for (const int node : found_.views.at(label)) views.push_back(graph().nodes()[node]);
  return views;
}

bool Matcher::may_absorb(const Tensors& tensors) const {
  Attempt wider = found_;
  for (const Tensor tensor : tensors) wider.inner_nodes.push_back(facts_.at(tensor.id).producer);
  return std::ranges::all_of(wider.inner_nodes, [&](int node) { return may_join(node); }) &&
         is_self_contained(wider);
}

bool Matcher::is_steady(Tensor tensor) const {
  const Role role = tensor.info().role;
  return role != Role::Input && role != Role::State && !facts_.at(tensor.id).changes;
}

void Matcher::record_with_views(const Node& node) const {
  std::set<int> views;
  for (std::vector<TensorId> open = node.inputs; !open.empty();) {
    const int view = facts_[open.back()].producer;
    open.pop_back();
    if (view < 0 || !views.insert(view).second) continue;
    open.insert(open.end(), graph().nodes()[view].inputs.begin(), graph().nodes()[view].inputs.end());
  }
  for (const int view : views) job_.log.precomputed.nodes.push_back(graph().nodes()[view]);
  job_.log.precomputed.nodes.push_back(node);
}

Tensors Matcher::precompute(const std::vector<std::string>& names) const {
  record_with_views(*root_);
  const int layer = root_->origin.layer;
  Tensors weights;
  for (const TensorId output : root_->outputs) {
    // The name is only for reports: the weight cannot be fed or saved.
    const Tensor weight = graph().weight("", graph().info(output).type, {}, false);
    weight.info().name = (layer < 0 ? "" : graph().layers()[layer].name + "/") + names.at(weights.size());
    job_.log.precomputed.weights[weight.id] = output;
    weights.push_back(weight);
  }
  return weights;
}

}  // namespace tilesim::graph
