#include "kernels/elementwise/patterns.hpp"

#include <cmath>

#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {
namespace {

bool same_formula(const Expr& a, const Expr& b) {
  return a.node().fn == b.node().fn && a.node().value == b.node().value &&
         std::ranges::equal(a.node().arguments, b.node().arguments, same_formula);
}

}  // namespace

Pattern computes(const Expr& formula, std::vector<Pattern> operands, Pattern::Operands order) {
  const auto test = [formula](const Op& op) {
    const MapResults* results = map_results(op);
    return results != nullptr && results->size() == 1 && same_formula(results->front().formula, formula);
  };
  return Pattern(test, std::move(operands), order);
}

Pattern applies(Fn fn, std::vector<Pattern> operands) {
  std::vector<Expr> arguments;
  while (arguments.size() < operands.size())
    arguments.push_back(Expr::operand(static_cast<int>(arguments.size())));
  const bool commutes = fn == Fn::Add || fn == Fn::Mul;
  return computes({fn, arguments}, std::move(operands),
                  commutes ? Pattern::Operands::EitherOrder : Pattern::Operands::InOrder);
}

std::optional<double> scalar_constant(Tensor tensor) {
  const TensorInfo& info = tensor.info();
  if (info.role != Role::Constant || info.value->elements() != 1) return std::nullopt;
  return info.value->doubles().front();
}

bool is_about(Tensor tensor, double value) {
  const double tolerance = tensor.dtype() == DType::BFloat16  ? 4e-3
                           : tensor.dtype() == DType::Float16 ? 5e-4
                                                              : 2e-5;
  const std::optional<double> constant = scalar_constant(tensor);
  return constant && std::abs(*constant - value) <= tolerance * std::abs(value);
}

}  // namespace tilesim::kernels
