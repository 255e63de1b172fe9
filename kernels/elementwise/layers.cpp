#include <limits>

#include "graph/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

constexpr int kAnyNumber = std::numeric_limits<int>::max();

DType dtype_argument(const LayerCall& layer, const std::string& key) {
  const DType dtype = layer.has(key) ? memory::parse_dtype(layer.text(key)) : layer.dtype;
  return is_float(dtype) && layer.plan != nullptr ? layer.plan->dtype.value_or(dtype) : dtype;
}

Tensor fold_inputs(Fn fn, const LayerCall& layer) {
  Tensor result = layer.input();
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) result = apply(fn, {result, layer.inputs[i]});
  return result;
}

void register_binary(Fn fn, int most_inputs) {
  RegisterLayer({
      .name = info_of(fn).name,
      .summary = "Element-wise, of inputs that broadcast as in NumPy, or of one input and a number.",
      .most_inputs = most_inputs,
      .parameters = {{"value", "none", "a number to use as the last operand"}},
      .build = [fn](const LayerCall& layer) -> Tensors {
        if (!layer.has("value") && layer.inputs.size() == 1) {
          refuse("{} needs a second input, or a 'value'", info_of(fn).name);
        }
        const Tensor result = fold_inputs(fn, layer);
        if (!layer.has("value")) return {result};
        return {map(info_of(fn).name, {result}, call(fn, Expr::operand(0), layer.number("value")))};
      },
  });
}

void register_function(Fn fn) {
  RegisterLayer({
      .name = info_of(fn).name,
      .summary = "The element-wise function of that name.",
      .least_inputs = info_of(fn).arity,
      .most_inputs = info_of(fn).arity,
      .build = [fn](const LayerCall& layer) { return Tensors{apply(fn, layer.inputs)}; },
  });
}

const bool kFunctionLayers = [] {
  for (const Fn fn : {Fn::Add, Fn::Mul, Fn::Min, Fn::Max}) register_binary(fn, kAnyNumber);
  for (const Fn fn : {Fn::Sub, Fn::Div, Fn::Pow}) register_binary(fn, 2);
  for (int number = static_cast<int>(Fn::Neg); number <= static_cast<int>(Fn::Select); ++number) {
    const auto fn = static_cast<Fn>(number);
    const bool is_activation = fn == Fn::Tanh || (fn >= Fn::Relu && fn <= Fn::GeluErf);
    if (!is_activation && (fn < Fn::Add || fn > Fn::Max)) register_function(fn);
  }
  return true;
}();

const RegisterLayer kSquareLayer({
    .name = "square",
    .summary = "Each element times itself.",
    .build =
        [](const LayerCall& layer) {
          return Tensors{map("square", layer.inputs, Expr::operand(0) * Expr::operand(0))};
        },
});

const RegisterLayer kAverageLayer({
    .name = "average",
    .summary = "The element-wise mean of the inputs.",
    .least_inputs = 2,
    .most_inputs = kAnyNumber,
    .build =
        [](const LayerCall& layer) {
          const double share = 1 / static_cast<double>(layer.inputs.size());
          return Tensors{map("average", {fold_inputs(Fn::Add, layer)}, Expr::operand(0) * share)};
        },
});

const RegisterLayer kRescalingLayer({
    .name = "rescaling",
    .summary = "x * scale + offset.",
    .parameters = {{"scale", "", "the factor"}, {"offset", "0", "added afterwards"}},
    .build =
        [](const LayerCall& layer) {
          const Expr formula = Expr::operand(0) * layer.number("scale") + layer.number("offset");
          const DType dtype = is_float(layer.input().dtype()) ? layer.input().dtype() : layer.dtype;
          return map("rescaling", layer.inputs, MapResults{{formula, dtype}});
        },
});

const RegisterLayer kCastLayer({
    .name = "cast",
    .summary = "Converts to another type.",
    .parameters = {{"dtype", "none", "the new type; default: the model's"}},
    .build =
        [](const LayerCall& layer) { return Tensors{cast(layer.input(), dtype_argument(layer, "dtype"))}; },
});

const RegisterLayer kConstantLayer({
    .name = "constant",
    .summary = "One number everywhere.",
    .least_inputs = 0,
    .most_inputs = 0,
    .parameters = {{"value", "", "the number"},
                   {"shape", "none", "default: a scalar"},
                   {"dtype", "none", "default: the model's"}},
    .build =
        [](const LayerCall& layer) {
          const Dims shape = layer.has("shape") ? layer.integers("shape") : Dims{};
          for (const Index extent : shape) {
            if (extent < 1) layer.reject("shape", "each extent must be at least 1");
          }
          return Tensors{fill(layer.graph(), {dtype_argument(layer, "dtype"), shape}, layer.number("value"))};
        },
});

}  // namespace
}  // namespace tilesim::kernels
