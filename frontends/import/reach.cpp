#include "frontends/import/reach.hpp"

namespace tilesim::frontends {

std::vector<int> needed_nodes(const SourceGraph& source, const std::vector<int>& roots,
                              const NeedsInput& needs, const std::function<bool(int node)>& is_supported) {
  enum class Mark { New, Open, Done };
  std::vector<Mark> marks(source.nodes().size());
  std::vector<int> order;
  std::vector<std::pair<int, std::size_t>> path;  // Each node with its next input.
  std::string cycle;
  const auto enter = [&](int node) {
    if (marks[node] == Mark::Open) cycle = source.nodes()[node].describe();
    if (marks[node] != Mark::New) return;
    marks[node] = Mark::Open;
    path.emplace_back(node, 0);
  };
  for (const int root : roots) {
    for (enter(root); !path.empty();) {
      const auto [at, next] = path.back();
      const SourceNode& node = source.nodes()[at];
      if (next == node.inputs.size()) {
        marks[at] = Mark::Done;
        order.push_back(at);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (node.inputs[next].empty() || !needs(at, next)) continue;
      const std::optional<Port> input = source.find(node.inputs[next]);
      if (!input) refuse("{} reads '{}', which no node gives", node.describe(), node.inputs[next]);
      enter(input->node);
    }
  }
  if (!cycle.empty() && std::ranges::all_of(order, is_supported))
    refuse("{} depends on itself: the graph has a cycle", cycle);
  return order;
}

std::vector<int> control_dependencies(const SourceGraph& source, const std::vector<int>& needed) {
  std::set<int> seen(needed.begin(), needed.end());
  std::vector<int> found;
  const auto follow = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const std::optional<Port> port = source.find(name);
      if (port && seen.insert(port->node).second) found.push_back(port->node);
    }
  };
  for (const int node : needed) follow(source.nodes()[node].after);
  for (std::size_t next = 0; next < found.size();) {
    const SourceNode& node = source.nodes()[found[next++]];
    // A branch's guard orders nothing.
    if (node.op == "Switch") continue;
    follow(node.inputs);
    follow(node.after);
  }
  return found;
}

}  // namespace tilesim::frontends
