#include "frontends/import/dialect.hpp"

#include "base/words.hpp"
#include "frontends/import/node_call.hpp"

namespace tilesim::frontends {
namespace {

Tensors build_package_op(NodeCall& call) {
  std::map<std::string, graph::Argument> arguments;
  for (const std::string& key : keys_of(call.node().attributes)) arguments[key] = call.argument(key);
  return call.build_layer(call.node().op, call.inputs(), std::move(arguments));
}

}  // namespace

void Dialect::add(std::string_view ops, decltype(OpRule::one) build, OpRule::Depends depends) {
  for (const std::string& op : split(ops, ' ')) rules[op] = {build, nullptr, depends};
}

void Dialect::add(std::string_view ops, decltype(OpRule::many) build, OpRule::Depends depends) {
  for (const std::string& op : split(ops, ' ')) rules[op] = {nullptr, build, depends};
}

const OpRule* Dialect::find(const std::string& op) const {
  static const OpRule kPackageOp{nullptr, build_package_op, OpRule::Depends::OnRun};
  if (const auto found = rules.find(op); found != rules.end()) return &found->second;
  return op.find("::") != std::string::npos && graph::find_layer_kind(op) != nullptr ? &kPackageOp : nullptr;
}

std::set<std::string> Dialect::supported_ops() const {
  std::set<std::string> ops = source_ops;
  for (const auto& rule : rules) ops.insert(rule.first);
  return ops;
}

}  // namespace tilesim::frontends
