#include <map>
#include <set>

#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/import/source_graph.hpp"
#include "frontends/tensorflow/protos.hpp"

namespace tilesim::frontends {
namespace {

using NodeList = google::protobuf::RepeatedPtrField<graphdef::Node>;

/// In a function, an output is NODE:ARGUMENT:NUMBER. These are the arguments that are not an op's first.
Index first_output_of(const std::string& argument) {
  static const std::map<std::string, Index> kPositions{
      {"batch_mean", 1},      {"batch_variance", 2},  {"reserve_space_1", 3},
      {"reserve_space_2", 4}, {"reserve_space_3", 5}, {"backprop", 1},
      {"indices", 1},         {"output_true", 1},     {"value_index", 1}};
  return kPositions.contains(argument) ? kPositions.at(argument) : 0;
}

class Inliner {
 public:
  Inliner(graphdef::Graph& graph, const std::vector<std::string>& reserved)
      : graph_(graph), taken_(reserved.begin(), reserved.end()) {
    for (const graphdef::Function& function : graph.library().function())
      functions_[function.signature().name()] = &function;
    for (const graphdef::Node& node : graph.node()) taken_.insert(node.name());
  }

  void add(graphdef::Node node, int depth) {
    const bool is_if = node.op() == "If" || node.op() == "StatelessIf";
    const graphdef::Attribute* callee =
        node.op().ends_with("PartitionedCall") ? find_attribute(node, "f") : nullptr;
    if (!is_if && callee == nullptr && !functions_.contains(node.op())) {
      *graph_.add_node() = std::move(node);
      return;
    }
    if (depth == kDeepestCall) refuse("functions may call each other at most {} deep", kDeepestCall);
    std::vector<std::string> arguments;
    std::vector<std::string> results;
    std::vector<std::string> controls;
    for (const std::string& input : node.input())
      (input.starts_with('^') ? controls : arguments).push_back(input);
    results = is_if ? add_branches(node, arguments, controls, depth)
                    : add_body(callee != nullptr ? callee->func().name() : node.op(), node.name(), arguments,
                               controls, depth);
    graphdef::Node& joined = add_node(node.name(), results.empty() ? "NoOp" : "IdentityN", results);
    for (const std::string& control : controls) joined.add_input(control);
    const graphdef::Attribute* types = find_attribute(node, "Tout");
    if (types != nullptr && !results.empty()) add_attribute(joined, "T") = *types;
  }

 private:
  std::string unique(const std::string& name, const std::string& caller) {
    std::string chosen = name;
    for (int number = 0; !taken_.insert(chosen).second; ++number)
      chosen =
          fmt::format("{}/{}{}", caller, name, number == 0 ? "" : fmt::format("_{}", taken_.size() + number));
    return chosen;
  }

  graphdef::Node& add_node(const std::string& name, const std::string& op,
                           const std::vector<std::string>& inputs) {
    graphdef::Node& node = *graph_.add_node();
    node.set_name(name);
    node.set_op(op);
    for (const std::string& input : inputs) node.add_input(input);
    return node;
  }

  /// Returns its results, and adds to `controls` what it runs beside them.
  std::vector<std::string> add_body(const std::string& name, const std::string& caller,
                                    const std::vector<std::string>& arguments,
                                    std::vector<std::string>& controls, int depth) {
    if (!functions_.contains(name))
      refuse("the node '{}' calls '{}', which the file does not define", caller, name);
    const graphdef::Function& function = *functions_.at(name);
    written_bytes_ +=
        static_cast<Bytes>(function.ByteSizeLong()) + std::ssize(caller) * function.node_def_size();
    if (taken_.size() > kMostSourceNodes || written_bytes_ > 2 * kGiB)
      refuse("with its functions written out, a graph may have at most {} nodes and 2 GiB", kMostSourceNodes);
    if (function.signature().input_arg_size() != std::ssize(arguments))
      refuse("the node '{}' calls '{}' with the wrong number of inputs", caller, name);
    std::map<std::string, std::string> given;
    std::map<std::string, std::string> renamed;
    for (int at = 0; at < std::ssize(arguments); ++at)
      given[function.signature().input_arg(at).name()] = arguments[at];
    for (const graphdef::Node& node : function.node_def()) renamed[node.name()] = unique(node.name(), caller);
    const auto outside = [&](const std::string& input) {
      const std::vector<std::string> parts = split(input.substr(input.starts_with('^') ? 1 : 0), ':');
      const bool is_given = parts.size() == 1 && given.contains(parts[0]);
      if (parts.empty() || (!is_given && !renamed.contains(parts[0])))
        refuse("the function '{}' reads '{}', which it lacks", name, input);
      const std::string& source = (is_given ? given : renamed).at(parts[0]);
      if (input.starts_with('^')) return "^" + node_in(source);
      const Index output =
          parts.size() == 3 ? checked_add(first_output_of(parts[1]), parse_integer(parts[2])) : 0;
      return output == 0 ? source : fmt::format("{}:{}", source, output);
    };
    for (graphdef::Node node : function.node_def()) {
      node.set_name(renamed.at(node.name()));
      for (std::string& input : *node.mutable_input()) input = outside(input);
      add(std::move(node), depth + 1);
    }
    for (const graphdef::Function::Result& control : function.control_ret())
      controls.push_back(outside("^" + control.value()));
    std::vector<std::string> results;
    for (const auto& output : function.signature().output_arg()) {
      const auto found = std::ranges::find(function.ret(), output.name(), &graphdef::Function::Result::key);
      if (found == function.ret().end()) refuse("the function '{}' does not give '{}'", name, output.name());
      results.push_back(outside(found->value()));
    }
    return results;
  }

  std::vector<std::string> add_branches(const graphdef::Node& node, const std::vector<std::string>& arguments,
                                        std::vector<std::string>& controls, int depth) {
    const std::array branches{find_attribute(node, "else_branch"), find_attribute(node, "then_branch")};
    const graphdef::Attribute* types = find_attribute(node, "Tout");
    if (arguments.empty() || branches[0] == nullptr || branches[1] == nullptr || types == nullptr)
      refuse("the node '{}' lacks its condition, a branch or its types", node.name());
    const auto add_typed = [&](const std::string& op, const std::vector<std::string>& inputs,
                               graphdef::DataType type) {
      graphdef::Node& added = add_node(unique(node.name() + "/" + op, node.name()), op, inputs);
      add_attribute(added, "T").set_type(type);
      if (op == "Merge") add_attribute(added, "N").set_i(2);
      return added.name();
    };
    const std::string fork = add_typed("Switch", {arguments[0], arguments[0]}, graphdef::DT_BOOL);
    std::array<std::vector<std::string>, 2> sides;
    for (const int side : {0, 1}) {
      const std::string guard = add_typed("Identity", {fmt::format("{}:{}", fork, side)}, graphdef::DT_BOOL);
      std::vector<std::string> own;
      sides[side] = add_body(branches[side]->func().name(), node.name(),
                             {arguments.begin() + 1, arguments.end()}, own, depth);
      if (std::ssize(sides[side]) != types->list().type_size())
        refuse("the branches of '{}' differ in their results", node.name());
      for (int at = 0; at < std::ssize(sides[side]); ++at)
        sides[side][at] = add_typed("Identity", {sides[side][at], "^" + guard}, types->list().type(at));
      controls.insert(controls.end(), own.begin(), own.end());
    }
    std::vector<std::string> results;
    for (int at = 0; at < std::ssize(sides[0]); ++at)
      results.push_back(add_typed("Merge", {sides[0][at], sides[1][at]}, types->list().type(at)));
    return results;
  }

  graphdef::Graph& graph_;
  std::map<std::string, const graphdef::Function*> functions_;
  std::set<std::string> taken_;
  Bytes written_bytes_ = 0;
};

}  // namespace

std::string node_in(const std::string& input) {
  const std::size_t first = input.starts_with('^') ? 1 : 0;
  return input.substr(first, input.find(':') - first);
}

void inline_calls(graphdef::Graph& graph, const std::vector<std::string>& reserved) {
  if (graph.library().function().empty()) return;
  Inliner inliner(graph, reserved);
  NodeList nodes;
  nodes.Swap(graph.mutable_node());
  for (graphdef::Node& node : nodes) inliner.add(std::move(node), 0);
}

}  // namespace tilesim::frontends
