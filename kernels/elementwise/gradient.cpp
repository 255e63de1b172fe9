// Reverse-mode differentiation of formulas.
#include <map>
#include <numbers>
#include <set>

#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Expr gelu_tanh_slope(const Expr& x) {
  const Expr square = x * x;
  const Expr t = call(Fn::Tanh, x * (kGeluScale + kGeluScale * kGeluCubic * square));
  return 0.5 * (1 + t + x * (1 - t * t) * (kGeluScale + 3 * kGeluScale * kGeluCubic * square));
}

Expr gelu_erf_slope(const Expr& x) {
  constexpr double kInverseSqrt2 = 1 / std::numbers::sqrt2;
  return 0.5 + 0.5 * call(Fn::Erf, x * kInverseSqrt2) +
         x * (std::numbers::inv_sqrtpi * kInverseSqrt2) * call(Fn::Exp, -0.5 * x * x);
}

/// For y = fn(x) with the gradient g. Uses y rather than x where it can, so that x need not be kept.
std::optional<Expr> unary_gradient(Fn fn, const Expr& x, const Expr& y, const Expr& g) {
  switch (fn) {
    case Fn::Neg: return -g;
    case Fn::Abs: return g * call(Fn::Sign, x);
    case Fn::Reciprocal: return -g * y * y;
    case Fn::Sqrt: return 0.5 * g / y;
    case Fn::Rsqrt: return -0.5 * g * y * y * y;
    case Fn::Exp: return g * y;
    case Fn::Expm1: return g * (y + 1);
    case Fn::Log: return g / x;
    case Fn::Log1p: return g / (1 + x);
    case Fn::Erf: return g * (2 * std::numbers::inv_sqrtpi) * call(Fn::Exp, -(x * x));
    case Fn::Erfc: return g * (-2 * std::numbers::inv_sqrtpi) * call(Fn::Exp, -(x * x));
    case Fn::Sin: return g * call(Fn::Cos, x);
    case Fn::Cos: return -g * call(Fn::Sin, x);
    case Fn::Tan: return g * (1 + y * y);
    case Fn::Asin: return g * call(Fn::Rsqrt, 1 - x * x);
    case Fn::Acos: return -g * call(Fn::Rsqrt, 1 - x * x);
    case Fn::Atan: return g / (1 + x * x);
    case Fn::Sinh: return g * call(Fn::Cosh, x);
    case Fn::Cosh: return g * call(Fn::Sinh, x);
    case Fn::Tanh: return g * (1 - y * y);
    case Fn::Asinh: return g * call(Fn::Rsqrt, x * x + 1);
    case Fn::Acosh: return g * call(Fn::Rsqrt, x * x - 1);
    case Fn::Atanh: return g / (1 - x * x);
    case Fn::Relu: return select(call(Fn::Greater, y, 0), g, 0);
    case Fn::Sigmoid: return g * y * (1 - y);
    case Fn::Softplus: return g * call(Fn::Sigmoid, x);
    case Fn::Swish: return g * call(Fn::Sigmoid, x) * (1 + x * (1 - call(Fn::Sigmoid, x)));
    case Fn::GeluTanh: return g * gelu_tanh_slope(x);
    case Fn::GeluErf: return g * gelu_erf_slope(x);
    default: return std::nullopt;
  }
}

std::optional<Expr> binary_gradient(Fn fn, bool first, const Expr& a, const Expr& b, const Expr& y,
                                    const Expr& g) {
  const auto if_chosen = [&](Fn first_wins) {
    return select(call(first_wins, a, b), first ? g : 0, first ? 0 : g);
  };
  switch (fn) {
    case Fn::Add: return g;
    case Fn::Sub: return first ? g : -g;
    case Fn::Mul: return g * (first ? b : a);
    case Fn::Div: return first ? g / b : -(g / b) * y;
    case Fn::Pow:
      return first ? select(call(Fn::Equal, b, 0), 0, g * b * call(Fn::Pow, a, b - 1))
                   : select(call(Fn::Greater, a, 0), g * y * call(Fn::Log, a), 0);
    case Fn::Min: return if_chosen(Fn::LessEqual);
    case Fn::Max: return if_chosen(Fn::GreaterEqual);
    case Fn::FloorMod: return first ? g : -g * call(Fn::Floor, a / b);
    case Fn::TruncMod: return first ? g : -g * call(Fn::Trunc, a / b);
    default: return std::nullopt;
  }
}

/// The gradients of a map's inputs, as formulas over its inputs, then its outputs, then their gradients.
class Adjoints {
 public:
  Adjoints(const MapResults& results, const Backward& backward) {
    const int inputs = static_cast<int>(backward.inputs.size());
    const int outputs = static_cast<int>(results.size());
    for (int i = 0; i < outputs; ++i) {
      if (!is_float(results[i].dtype)) continue;
      stored_.emplace(&results[i].formula.node(), Expr::operand(inputs + i));
      if (!backward.output_gradients[i]) continue;
      list(results[i].formula);
      accumulate(results[i].formula, Expr::operand(inputs + outputs + i));
    }
    for (auto part = order_.rbegin(); part != order_.rend(); ++part) propagate(*part);
  }

  /// Null if no result depends on it.
  const Expr* of_input(int position) const {
    const auto found = of_inputs_.find(position);
    return found == of_inputs_.end() ? nullptr : &found->second;
  }

 private:
  void list(const Expr& part) {
    if (!listed_.insert(&part.node()).second) return;
    for (const Expr& argument : part.node().arguments) list(argument);
    order_.push_back(part);
  }

  void accumulate(const Expr& part, const Expr& gradient) {
    const Expr::Node& node = part.node();
    Expr& sum = node.fn == Fn::Operand ? of_inputs_.try_emplace(static_cast<int>(node.value), 0).first->second
                                       : of_nodes_.try_emplace(&node, 0).first->second;
    sum = sum + gradient;
  }

  void propagate(const Expr& part) {
    const auto& [fn, value, arguments] = part.node();
    const auto found = of_nodes_.find(&part.node());
    if (found == of_nodes_.end()) return;
    const Expr g = found->second;
    const auto stored = stored_.find(&part.node());
    const Expr& y = stored == stored_.end() ? part : stored->second;
    if (fn == Fn::Select) {
      accumulate(arguments[1], select(arguments[0], g, 0));
      accumulate(arguments[2], select(arguments[0], 0, g));
      return;
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const std::optional<Expr> gradient =
          arguments.size() == 1 ? unary_gradient(fn, arguments[0], y, g)
                                : binary_gradient(fn, i == 0, arguments[0], arguments[1], y, g);
      if (gradient) accumulate(arguments[i], *gradient);
    }
  }

  std::vector<Expr> order_;  // Arguments come before their users.
  std::set<const Expr::Node*> listed_;
  std::map<const Expr::Node*, Expr> stored_;
  std::map<const Expr::Node*, Expr> of_nodes_;
  std::map<int, Expr> of_inputs_;
};

/// The tensors that the results read, with the results renumbered to match; the others need not be kept.
Tensors keep_read(const Tensors& tensors, MapResults& results) {
  const Formulas compiled(formulas_of(results));
  Tensors kept;
  std::vector<Expr> replacements;
  for (int i = 0; i < std::ssize(tensors); ++i) {
    replacements.push_back(Expr::operand(static_cast<int>(kept.size())));
    if (compiled.reads(i)) kept.push_back(tensors[i]);
  }
  for (MapResult& result : results) result.formula = substitute(result.formula, replacements);
  return kept;
}

/// The gradient of an input that was broadcast. Fusion makes one pass of the formula and the sum.
Tensor summed_gradient(const std::string& name, const Tensors& tensors, const Expr& formula, Tensor input,
                       const Backward& backward) {
  MapResults term{{formula, input.dtype()}};
  const Tensors read = keep_read(tensors, term);
  return backward.sum_to_shape(map(name, read, term).front(), input.shape());
}

}  // namespace

Tensors map_gradient(const std::string& name, const MapResults& results, const Backward& backward) {
  const Adjoints adjoints(results, backward);
  Tensors tensors = backward.inputs;
  tensors.insert(tensors.end(), backward.outputs.begin(), backward.outputs.end());
  tensors.insert(tensors.end(), backward.output_gradients.begin(), backward.output_gradients.end());
  const Dims& shape = backward.outputs.front().shape();
  const std::string gradient_name = name + "_gradient";

  Tensors gradients(backward.inputs.size());
  MapResults full_size;
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(gradients); ++i) {
    const Tensor input = backward.inputs[i];
    const Expr* formula = adjoints.of_input(i);
    if (!backward.wanted[i] || formula == nullptr || !is_float(input.dtype())) continue;
    if (formula->node().fn == Fn::Operand) {
      const Tensor passed = tensors[static_cast<std::size_t>(formula->node().value)];
      gradients[i] = cast(backward.sum_to_shape(passed, input.shape()), input.dtype());
    } else if (input.shape().product() != shape.product()) {
      gradients[i] = summed_gradient(gradient_name, tensors, *formula, input, backward);
    } else {
      full_size.push_back({*formula, input.dtype()});
      positions.push_back(i);
    }
  }
  if (full_size.empty()) return gradients;
  const Tensors read = keep_read(tensors, full_size);
  const Tensors mapped = map(gradient_name, read, full_size);
  for (std::size_t i = 0; i < mapped.size(); ++i) {
    gradients[positions[i]] = backward.sum_to_shape(mapped[i], backward.inputs[positions[i]].shape());
  }
  return gradients;
}

}  // namespace tilesim::kernels
