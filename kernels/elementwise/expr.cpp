#include "kernels/elementwise/expr.hpp"

#include <functional>
#include <map>

#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

// In the order of Fn.
constexpr auto kFunctions = std::to_array<FnInfo>({
    {"operand", 0},
    {"constant", 0},
    {"negative", 1},
    {"abs", 1},
    {"sign", 1},
    {"floor", 1},
    {"ceil", 1},
    {"round", 1},
    {"trunc", 1},
    {"logical_not", 1},
    {"isnan", 1},
    {"isinf", 1},
    {"reciprocal", 1},
    {"sqrt", 1},
    {"rsqrt", 1},
    {"exp", 1},
    {"expm1", 1},
    {"log", 1},
    {"log1p", 1},
    {"erf", 1},
    {"sin", 1},
    {"cos", 1},
    {"tan", 1},
    {"asin", 1},
    {"acos", 1},
    {"atan", 1},
    {"sinh", 1},
    {"cosh", 1},
    {"tanh", 1},
    {"asinh", 1},
    {"acosh", 1},
    {"atanh", 1},
    {"relu", 1},
    {"sigmoid", 1},
    {"softplus", 1},
    {"swish", 1},
    {"gelu_tanh", 1},
    {"gelu_erf", 1},
    {"add", 2},
    {"subtract", 2},
    {"multiply", 2},
    {"divide", 2},
    {"pow", 2},
    {"minimum", 2},
    {"maximum", 2},
    {"floor_mod", 2},
    {"trunc_mod", 2},
    {"equal", 2},
    {"not_equal", 2},
    {"less", 2},
    {"less_equal", 2},
    {"greater", 2},
    {"greater_equal", 2},
    {"logical_and", 2},
    {"logical_or", 2},
    {"logical_xor", 2},
    {"select", 3},
    {"round_to_float16", 1},
    {"round_to_bfloat16", 1},
    {"erfc", 1},
    {"quantise", 3},
    {"dequantise", 3},
});
static_assert(kFunctions.size() == static_cast<std::size_t>(Fn::Dequantise) + 1);

/// The argument that the function returns unchanged, as in x + 0; else null.
const Expr* passed_through(Fn fn, const std::vector<Expr>& arguments) {
  if (fn == Fn::Dequantise && constant_of(arguments[1]) == 1 && constant_of(arguments[2]) == 0)
    return &arguments[0];
  const bool adds = fn == Fn::Add || fn == Fn::Sub;
  if (!adds && fn != Fn::Mul && fn != Fn::Div && fn != Fn::Pow) return nullptr;
  const double neutral = adds ? 0 : 1;
  if (constant_of(arguments[1]) == neutral) return &arguments[0];
  if ((fn == Fn::Add || fn == Fn::Mul) && constant_of(arguments[0]) == neutral) return &arguments[1];
  return nullptr;
}

}  // namespace

const FnInfo& info_of(Fn fn) { return kFunctions[static_cast<std::size_t>(fn)]; }

Expr::Expr(double constant) : node_(std::make_shared<Node>(Node{Fn::Constant, constant})) {}

Expr::Expr(Fn fn, std::vector<Expr> arguments) {
  ensure(std::ssize(arguments) == info_of(fn).arity, "a function gets as many arguments as it takes");
  const Expr* same = passed_through(fn, arguments);
  node_ = same != nullptr ? same->node_ : std::make_shared<Node>(Node{fn, 0, std::move(arguments)});
}

Expr Expr::operand(int position) {
  Expr result(0.0);
  result.node_ = std::make_shared<Node>(Node{Fn::Operand, static_cast<double>(position)});
  return result;
}

Expr as_integer(const Expr& formula, memory::DType dtype) {
  const auto [lowest, highest] = range_of(dtype);
  return clamp(formula.node().fn == Fn::Quantise ? formula : call(Fn::Trunc, formula), lowest, highest);
}

std::optional<double> constant_of(const Expr& formula) {
  if (formula.node().fn != Fn::Constant) return std::nullopt;
  return formula.node().value;
}

Expr substitute(const Expr& formula, const std::vector<Expr>& operands) {
  std::map<const Expr::Node*, Expr> done;
  const std::function<Expr(const Expr&)> visit = [&](const Expr& part) -> Expr {
    const Expr::Node& node = part.node();
    if (node.fn == Fn::Constant) return part;
    if (node.fn == Fn::Operand) return operands.at(static_cast<std::size_t>(node.value));
    if (const auto found = done.find(&node); found != done.end()) return found->second;
    std::vector<Expr> arguments;
    for (const Expr& argument : node.arguments) arguments.push_back(visit(argument));
    return done.emplace(&node, Expr(node.fn, std::move(arguments))).first->second;
  };
  return visit(formula);
}

std::string to_string(const Expr& formula) { return Formulas({formula}).text(); }

}  // namespace tilesim::kernels
