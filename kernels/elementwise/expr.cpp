#include "kernels/elementwise/expr.hpp"

#include <functional>
#include <map>

#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

// In the order of Fn. Slots for div, reciprocal, sqrt, rsqrt, exp, log, erf, tanh, relu, sigmoid, swish and
// both GeLUs are published (PopLibs' estimates for element-wise and non-linearity vertices). The others are
// assumed: one instruction, a sum of published ones, or a library routine for each lane.
constexpr double kRoutine16 = 80;
constexpr double kRoutine32 = 40;
constexpr auto kFunctions = std::to_array<FnInfo>({
    {"operand", 0, 0, 0},
    {"constant", 0, 0, 0},
    {"negative", 1, 1, 1},
    {"abs", 1, 1, 1},
    {"sign", 1, 3, 3},
    {"floor", 1, 2, 2},
    {"ceil", 1, 2, 2},
    {"round", 1, 2, 2},
    {"trunc", 1, 2, 2},
    {"logical_not", 1, 1, 1},
    {"isnan", 1, 1, 1},
    {"isinf", 1, 2, 2},
    {"reciprocal", 1, 15, 6},
    {"sqrt", 1, 23, 10},
    {"rsqrt", 1, 19, 8},
    {"exp", 1, 4, 6},
    {"expm1", 1, 5, 7},
    {"log", 1, 4, 12},
    {"log1p", 1, 5, 13},
    {"erf", 1, 52, 82},
    {"sin", 1, kRoutine16, kRoutine32},
    {"cos", 1, kRoutine16, kRoutine32},
    {"tan", 1, kRoutine16, kRoutine32},
    {"asin", 1, kRoutine16, kRoutine32},
    {"acos", 1, kRoutine16, kRoutine32},
    {"atan", 1, kRoutine16, kRoutine32},
    {"sinh", 1, 11, 15},
    {"cosh", 1, 11, 15},
    {"tanh", 1, 2, 10},
    {"asinh", 1, 30, 25},
    {"acosh", 1, 30, 25},
    {"atanh", 1, 28, 25},
    {"relu", 1, 1, 1},
    {"sigmoid", 1, 4, 10},
    {"softplus", 1, 12, 22},
    {"swish", 1, 5, 11},
    {"gelu_tanh", 1, 5, 10},
    {"gelu_erf", 1, 64, 44},
    {"add", 2, 1, 1},
    {"subtract", 2, 1, 1},
    {"multiply", 2, 1, 1},
    {"divide", 2, 21, 10},
    {"pow", 2, 12, 22},
    {"minimum", 2, 1, 1},
    {"maximum", 2, 1, 1},
    {"floor_mod", 2, 25, 14},
    {"trunc_mod", 2, 25, 14},
    {"equal", 2, 1, 1},
    {"not_equal", 2, 1, 1},
    {"less", 2, 1, 1},
    {"less_equal", 2, 1, 1},
    {"greater", 2, 1, 1},
    {"greater_equal", 2, 1, 1},
    {"logical_and", 2, 1, 1},
    {"logical_or", 2, 1, 1},
    {"logical_xor", 2, 1, 1},
    {"select", 3, 2, 2},
});
static_assert(kFunctions.size() == static_cast<std::size_t>(Fn::Select) + 1);

/// The argument that the function returns unchanged, as in x + 0; else null.
const Expr* passed_through(Fn fn, const std::vector<Expr>& arguments) {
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
