#include "kernels/recurrent/gate_work.hpp"

#include "base/suggest.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

template <int kWidth>
GateFunction hard_sigmoid() {
  return {[](const Expr& x) { return clamp(x * (1.0 / kWidth) + 0.5, 0, 1); },
          [](const Expr& y) { return select(call(Fn::Greater, y * (1 - y), 0), 1.0 / kWidth, 0); }};
}

}  // namespace

GateFunction gate_function(const std::string& name) {
  const std::array<GateFunction, 6> functions{{
      {[](const Expr& x) { return call(Fn::Tanh, x); }, [](const Expr& y) { return 1 - y * y; }},
      {[](const Expr& x) { return call(Fn::Sigmoid, x); }, [](const Expr& y) { return y * (1 - y); }},
      {[](const Expr& x) { return call(Fn::Relu, x); },
       [](const Expr& y) { return call(Fn::Greater, y, 0); }},
      {[](const Expr& x) { return x; }, [](const Expr& /*y*/) { return Expr(1); }},
      hard_sigmoid<6>(),
      hard_sigmoid<5>(),
  }};
  return functions[choose("activation", name,
                          {"tanh", "sigmoid", "relu", "linear", "hard_sigmoid", "hard_sigmoid_keras2"})];
}

Expr GateWork::operand(Tensor tensor) {
  const auto position = std::ranges::find(operands_, tensor) - operands_.begin();
  if (position == std::ssize(operands_)) operands_.push_back(tensor);
  return Expr::operand(static_cast<int>(position));
}

Expr GateWork::gate(Tensor gates, Index number) { return operand(slice(gates, -1, number * units_, units_)); }

Expr GateWork::if_valid(const Expr& value, const Expr& otherwise) {
  return valid_ ? select(operand(valid_), value, otherwise) : value;
}

Tensor GateWork::primitive(const Expr& formula, std::map<const Expr::Node*, Tensor>& done) const {
  const Expr::Node& node = formula.node();
  if (node.fn == Fn::Operand) return operands_[static_cast<std::size_t>(node.value)];
  if (done.contains(&node)) return done.at(&node);
  Tensors inputs;
  std::vector<Expr> arguments = node.arguments;
  for (Expr& argument : arguments) {
    if (constant_of(argument)) continue;
    inputs.push_back(primitive(argument, done));
    argument = Expr::operand(static_cast<int>(inputs.size()) - 1);
  }
  return done[&node] = map(info_of(node.fn).name, inputs,
                           MapResults{{Expr(node.fn, arguments), operands_[0].dtype()}})[0];
}

Tensors GateWork::run(const std::string& name, const std::vector<Expr>& formulas) const {
  MapResults results;
  Tensors unfused;
  std::map<const Expr::Node*, Tensor> done;
  for (const Expr& formula : formulas) {
    if (fused_) {
      results.push_back({formula, operands_[0].dtype()});
    } else {
      unfused.push_back(primitive(formula, done));
    }
  }
  return fused_ ? map(name, operands_, results) : unfused;
}

}  // namespace tilesim::kernels
