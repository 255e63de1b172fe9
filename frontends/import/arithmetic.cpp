#include "frontends/import/arithmetic.hpp"

#include <cmath>
#include <limits>

#include "base/words.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/product/product.hpp"

namespace tilesim::frontends {
namespace {

double reduction_of_nothing(Reduction kind) {
  using Limits = std::numeric_limits<double>;
  switch (kind) {
    case Reduction::Mean: return Limits::quiet_NaN();
    case Reduction::Max: return -Limits::infinity();
    case Reduction::Min: return Limits::infinity();
    case Reduction::Product:
    case Reduction::All: return 1;
    default: return 0;
  }
}

/// The frameworks' narrow integers overflow modulo their range.
bool wraps(DType dtype) { return is_narrow(dtype) && !is_float(dtype); }

Expr wrapped(const Expr& x, DType dtype) {
  const auto [lowest, highest] = range_of(dtype);
  return call(Fn::FloorMod, x - lowest, highest - lowest + 1) + lowest;
}

bool has_letter(const std::string& letters, char letter) { return letters.find(letter) != std::string::npos; }

/// A tensor with a letter for each axis.
struct Lettered {
  Tensor tensor;
  std::string letters;

  Dims axes_of(const std::string& some) const {
    Dims axes;
    for (const char letter : some) axes.push_back(static_cast<Index>(letters.find(letter)));
    return axes;
  }
  Dims extents_of(const std::string& some) const { return tensor.shape().picked(axes_of(some)); }

  Lettered summed_down_to(const std::string& wanted) const {
    std::string kept;
    std::string summed;
    for (const char letter : letters) (has_letter(wanted, letter) ? kept : summed) += letter;
    return {reduce(Reduction::Sum, tensor, axes_of(summed)), kept};
  }

  /// [batch..., rows, columns].
  Tensor as_matrices(const std::string& batch, const std::string& rows, const std::string& columns) const {
    return reshape(transpose(tensor, axes_of(batch + rows + columns)),
                   extents_of(batch).joined({extents_of(rows).product(), extents_of(columns).product()}));
  }
};

Lettered contract(const Lettered& a, const Lettered& b, const std::string& result) {
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char letter : a.letters)
    (!has_letter(b.letters, letter) ? rows : has_letter(result, letter) ? batch : inner) += letter;
  for (const char letter : b.letters) {
    if (!has_letter(a.letters, letter)) columns += letter;
  }
  if (a.extents_of(inner) != b.extents_of(inner))
    refuse("cannot contract {} with {}", to_string(a.tensor.shape()), to_string(b.tensor.shape()));
  const Tensor product = matmul(a.as_matrices(batch, rows, inner), b.as_matrices(batch, inner, columns));
  const Dims shape =
      product.shape().sub(0, product.rank() - 2).joined(a.extents_of(rows)).joined(b.extents_of(columns));
  return {reshape(product, shape), batch + rows + columns};
}

/// Writes "..." as `count` digits, which end at 9 so that they align as in broadcasting.
std::string without_ellipsis(std::string term, Index count) {
  const std::string digits = "0123456789";
  const std::size_t at = term.find("...");
  return at == std::string::npos ? term
                                 : term.replace(at, 3, digits.substr(10 - std::clamp<Index>(count, 0, 10)));
}

}  // namespace

Tensor in_stored_order(NodeCall& call, const Tensors& inputs,
                       const std::function<Tensor(const Tensors&)>& build) {
  Dims shape;
  for (const Tensor& input : inputs) shape = broadcast_shapes(shape, input.shape());
  const int rank = shape.size();
  if (std::ranges::none_of(inputs, [&](Tensor x) { return x.rank() == rank && call.lies_channels_last(x); }))
    return build(inputs);
  Tensors turned;
  for (const Tensor& input : inputs) {
    const Dims full = Dims::filled(rank - input.rank(), 1).joined(input.shape());
    if (input.rank() == 0) {
      turned.push_back(input);
    } else if (full.product() == full[1] && !call.lies_channels_last(input)) {
      turned.push_back(reshape(input, {full[1]}));
    } else {
      turned.push_back(call.channels_last(reshape(input, full)));
    }
  }
  return call.channels_first(build(turned));
}

Tensor elementwise(NodeCall& call, Fn fn, const Tensors& inputs) {
  if ((fn == Fn::Add || fn == Fn::Sub || fn == Fn::Mul) && inputs.size() == 2 && wraps(inputs[0].dtype()))
    return elementwise(call, inputs,
                       wrapped(Expr(fn, {Expr::operand(0), Expr::operand(1)}), inputs[0].dtype()));
  return in_stored_order(call, inputs, [&](const Tensors& operands) { return kernels::apply(fn, operands); });
}

Tensor elementwise(NodeCall& call, const Tensors& inputs, const Expr& formula) {
  return in_stored_order(call, inputs,
                         [&](const Tensors& operands) { return map(call.node().op, operands, formula); });
}

Tensor converted(NodeCall& call, Tensor x, DType dtype) {
  return in_stored_order(call, {x}, [&](const Tensors& operands) {
    const bool overflows = wraps(dtype) && !is_float(x.dtype()) &&
                           (range_of(x.dtype()).lowest < range_of(dtype).lowest ||
                            range_of(x.dtype()).highest > range_of(dtype).highest);
    return overflows ? map("cast", operands, {{wrapped(Expr::operand(0), dtype), dtype}}).front()
                     : cast(operands[0], dtype);
  });
}

Tensor activation(NodeCall& call, Tensor x, const std::string& name) {
  return in_stored_order(call, {x}, [&](const Tensors& operands) { return activate(operands[0], name); });
}

Expr where_positive(const Expr& x, const Expr& otherwise) {
  return select(call(Fn::Greater, x, 0), x, otherwise);
}

void add_common_functions(Dialect& ops) {
  ops.add("Abs", function_of_inputs<Fn::Abs>);
  ops.add("Acos", function_of_inputs<Fn::Acos>);
  ops.add("Acosh", function_of_inputs<Fn::Acosh>);
  ops.add("Asin", function_of_inputs<Fn::Asin>);
  ops.add("Asinh", function_of_inputs<Fn::Asinh>);
  ops.add("Atan", function_of_inputs<Fn::Atan>);
  ops.add("Atanh", function_of_inputs<Fn::Atanh>);
  ops.add("Ceil", function_of_inputs<Fn::Ceil>);
  ops.add("Cos", function_of_inputs<Fn::Cos>);
  ops.add("Cosh", function_of_inputs<Fn::Cosh>);
  ops.add("Erf", function_of_inputs<Fn::Erf>);
  ops.add("Exp", function_of_inputs<Fn::Exp>);
  ops.add("Floor", function_of_inputs<Fn::Floor>);
  ops.add("Log", function_of_inputs<Fn::Log>);
  ops.add("Neg", function_of_inputs<Fn::Neg>);
  ops.add("Reciprocal", function_of_inputs<Fn::Reciprocal>);
  ops.add("Relu", function_of_inputs<Fn::Relu>);
  ops.add("Round", function_of_inputs<Fn::Round>);
  ops.add("Sigmoid", function_of_inputs<Fn::Sigmoid>);
  ops.add("Sign", function_of_inputs<Fn::Sign>);
  ops.add("Sin", function_of_inputs<Fn::Sin>);
  ops.add("Sinh", function_of_inputs<Fn::Sinh>);
  ops.add("Softplus", function_of_inputs<Fn::Softplus>);
  ops.add("Sqrt", function_of_inputs<Fn::Sqrt>);
  ops.add("Tan", function_of_inputs<Fn::Tan>);
  ops.add("Tanh", function_of_inputs<Fn::Tanh>);
}

Tensor combine_inputs(NodeCall& call, Fn fn) {
  Tensor result;
  for (const Tensor& input : call.inputs()) result = result ? elementwise(call, fn, {result, input}) : input;
  return result;
}

Tensor reduction(NodeCall& call, Reduction kind, Tensor x, const Dims& axes, bool keep_dims) {
  const Dims ordered = kernels::normalize_axes(axes, x.rank());
  Dims kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (keep_dims || !ordered.contains(axis)) kept.push_back(ordered.contains(axis) ? 1 : x.shape()[axis]);
  }
  if (x.shape().product() == 0) return fill(call.graph(), {x.dtype(), kept}, reduction_of_nothing(kind));
  if (!call.lies_channels_last(x) || ordered.contains(1)) return reduce(kind, x, ordered, keep_dims);
  Dims turned;
  for (const Index axis : ordered) turned.push_back(axis == 0 ? 0 : axis - 1);
  return reshape(call.channels_first(reduce(kind, call.channels_last(x), turned, true)), kept);
}

Tensor numpy_matmul(Tensor a, Tensor b) {
  Tensor y = matmul(a.rank() == 1 ? expand_dims(a, 0) : a, b.rank() == 1 ? expand_dims(b, 1) : b);
  if (a.rank() == 1) y = squeeze(y, -2);
  return b.rank() == 1 ? squeeze(y, -1) : y;
}

Tensor einsum(const std::string& equation, const Tensors& operands) {
  std::string text = equation;
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::vector<std::string> terms = split(text.substr(0, arrow), ',');
  const auto check = [&](bool holds) {
    if (!holds)
      NodeCall::unsupported(
          fmt::format("the equation '{}' does not fit the inputs, or is not implemented", equation));
  };
  const auto has_no_repeats = [](const std::string& letters) {
    return std::set(letters.begin(), letters.end()).size() == letters.size();
  };
  check(terms.size() == operands.size() && terms.size() <= 2);
  std::vector<Lettered> inputs;
  std::string all;
  Index broadcast_rank = 0;
  for (const Tensor& operand : operands) {
    const std::string& term = terms[inputs.size()];
    const Index hidden = term.find("...") == std::string::npos ? 0 : operand.rank() + 3 - std::ssize(term);
    broadcast_rank = std::max(broadcast_rank, hidden);
    inputs.push_back({operand, without_ellipsis(term, hidden)});
    check(std::ssize(inputs.back().letters) == operand.rank() && has_no_repeats(inputs.back().letters));
    all += inputs.back().letters;
  }
  std::string result = arrow == std::string::npos ? "..." : text.substr(arrow + 2);
  for (const char letter : std::set(all.begin(), all.end())) {
    if (arrow == std::string::npos && letter > '9' && std::ranges::count(all, letter) == 1) result += letter;
  }
  result = without_ellipsis(result, broadcast_rank);
  check(has_no_repeats(result) && result.find_first_not_of(all) == std::string::npos);
  const Lettered y = inputs.size() == 1
                         ? inputs[0].summed_down_to(result)
                         : contract(inputs[0].summed_down_to(result + inputs[1].letters),
                                    inputs[1].summed_down_to(result + inputs[0].letters), result);
  return transpose(y.tensor, y.axes_of(result));
}

Tensor range_of_inputs(NodeCall& call, bool divides_in_float32) {
  const double start = call.known_number(0);
  const double limit = call.known_number(1);
  const double step = call.known_number(2);
  const auto rounded = [&](double x) { return is_float(call.input_dtype(0)) ? static_cast<float>(x) : x; };
  const double steps = rounded(limit - start) / step;
  const double count = std::ceil(divides_in_float32 ? rounded(steps) : steps);
  if (step == 0 || !(count < 0x1p31)) refuse("cannot count from {} to {} in steps of {}", start, limit, step);
  const Tensor positions = iota(call.graph(), static_cast<Index>(std::max(count, 0.0)));
  return map("range", {positions}, {{Expr::operand(0) * step + start, call.input_dtype(0)}}).front();
}

Tensor filled(NodeCall& call, int value_input, const Dims& shape) {
  if (call.input_shape(value_input).product() != 1) refuse("it fills with more than one value");
  return broadcast_to(reshape(call.input(value_input), {}), shape);
}

}  // namespace tilesim::frontends
