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
  for (const Node& node : graph.nodes()) {
    for (const TensorId input : node.inputs) ++facts_[graph.current(input)].readers;
  }
}

void Matcher::index_new_nodes() {
  facts_.resize(graph().tensor_count());
  for (; indexed_ < std::ssize(graph().nodes()); ++indexed_) {
    const Node& node = graph().nodes()[indexed_];
    if (node.op->has_side_effects()) last_side_effect_ = indexed_;
    int depth = 0;
    for (const TensorId input : node.inputs) depth = std::max(depth, facts_[input].depth);
    for (const TensorId output : node.outputs) {
      facts_[output].producer = indexed_;
      facts_[output].depth = depth + (node.op->is_view() ? 0 : 1);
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
      std::vector<TensorId> deepest_first = reversed;
      std::ranges::stable_sort(deepest_first, std::greater{}, [&](TensorId id) { return facts_[id].depth; });
      return std::ranges::any_of(deepest_first, [&](TensorId id) { return solve_with({id}); });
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

}  // namespace tilesim::graph
