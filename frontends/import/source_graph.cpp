#include "frontends/import/source_graph.hpp"

#include <charconv>

#include "base/suggest.hpp"
#include "base/words.hpp"

namespace tilesim::frontends {

std::string SourceNode::output_name(int output) const {
  if (output < std::ssize(outputs)) return outputs[output];
  if (!outputs.empty()) return {};
  return output == 0 ? name : fmt::format("{}:{}", name, output);
}

std::string SourceNode::describe() const {
  return kind == Kind::Input ? fmt::format("input '{}'", name) : fmt::format("node '{}' ({})", name, op);
}

void SourceGraph::add(SourceNode node) {
  if (nodes_.size() == kMostSourceNodes) refuse("a graph may have at most {} nodes", kMostSourceNodes);
  if (node.name.empty()) refuse("a node of the op '{}' has no name", node.op);
  for (int output = 0; output < std::max<Index>(1, std::ssize(node.outputs)); ++output) {
    const std::string name = node.output_name(output);
    if (!name.empty() && !ports_.emplace(name, Port{static_cast<int>(nodes_.size()), output}).second)
      refuse("the name '{}' is used twice", name);
  }
  nodes_.push_back(std::move(node));
}

std::optional<Port> SourceGraph::find(const std::string& name) const {
  if (const auto found = ports_.find(name); found != ports_.end()) return found->second;
  const std::size_t colon = name.rfind(':');
  const auto node = ports_.find(name.substr(0, colon));
  if (node == ports_.end() || !nodes_[node->second.node].outputs.empty()) return std::nullopt;
  Port port = node->second;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, port.output);
  return error == std::errc() && stop == end && port.output >= 0 ? std::optional(port) : std::nullopt;
}

Port SourceGraph::get(const std::string& name) const {
  if (const std::optional<Port> port = find(name)) return *port;
  refuse_unknown("tensor", name, keys_of(ports_));
}

const SourceNode* SourceGraph::producer(const std::string& name) const {
  const std::optional<Port> port = find(name);
  return port ? &nodes_[port->node] : nullptr;
}

}  // namespace tilesim::frontends
