#include "kernels/activations/activations.hpp"
#include "base/suggest.hpp"
#include "graph/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::kernels {
namespace {

Expr leaky(const Expr& x, double slope) { return select(call(Fn::Greater, x, 0), x, x * slope); }

Expr exponential_linear(const Expr& x, double alpha) {
  // The minimum keeps the branch that is not taken finite, and so the gradient.
  return select(call(Fn::Greater, x, 0), x, alpha * call(Fn::Expm1, call(Fn::Min, x, 0)));
}

Expr capped_relu(const Expr& x, double cap) { return call(Fn::Min, cap, call(Fn::Relu, x)); }
Expr hard_logistic(const Expr& x) { return capped_relu(x + 3, 6) * (1.0 / 6); }
Expr hard_swish(const Expr& x) { return x * hard_logistic(x); }

template <Fn fn>
Expr single(const Expr& x) {
  return call(fn, x);
}

constexpr double kLeakySlope = 0.2;
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

struct Activation {
  std::string name;
  Expr (*formula)(const Expr&);  ///< Null for one that reads a whole row.
  bool is_layer = true;          ///< False where a layer with arguments has the name.
};

const std::vector<Activation>& activations() {
  static const std::vector<Activation> kAll = {
      {"linear", [](const Expr& x) { return x; }},
      {"relu", single<Fn::Relu>, false},
      {"relu6", [](const Expr& x) { return capped_relu(x, 6); }},
      {"leaky_relu", [](const Expr& x) { return leaky(x, kLeakySlope); }, false},
      {"elu", [](const Expr& x) { return exponential_linear(x, 1); }, false},
      {"selu", [](const Expr& x) { return kSeluScale * exponential_linear(x, kSeluAlpha); }},
      {"sigmoid", single<Fn::Sigmoid>},
      {"hard_sigmoid", hard_logistic},
      {"log_sigmoid", [](const Expr& x) { return -call(Fn::Softplus, -x); }},
      {"tanh", single<Fn::Tanh>},
      {"exponential", single<Fn::Exp>},
      {"softplus", single<Fn::Softplus>},
      {"softsign", [](const Expr& x) { return x / (1 + call(Fn::Abs, x)); }},
      {"swish", single<Fn::Swish>},
      {"silu", single<Fn::Swish>},
      {"hard_swish", hard_swish},
      {"hard_silu", hard_swish},
      {"mish", [](const Expr& x) { return x * call(Fn::Tanh, call(Fn::Softplus, x)); }},
      {"gelu", single<Fn::GeluErf>, false},
      {"softmax", nullptr, false},
      {"log_softmax", nullptr, false},
  };
  return kAll;
}

const Activation& find_activation(const std::string& name) {
  std::vector<std::string> names;
  for (const Activation& activation : activations()) names.push_back(activation.name);
  return activations()[choose("activation", name, names)];
}

Tensors build_relu(const LayerCall& layer) {
  const Expr x = Expr::operand(0);
  const double slope = layer.number("negative_slope");
  const double threshold = layer.number("threshold");
  Expr y = call(Fn::Relu, x);
  if (slope != 0 || threshold != 0) {
    y = select(call(Fn::Greater, x, threshold), x, slope == 0 ? 0 : (x - threshold) * slope);
  }
  if (layer.has("max_value")) {
    if (layer.number("max_value") < 0) layer.reject("max_value", "it cannot be negative");
    y = call(Fn::Min, layer.number("max_value"), y);
  }
  return {map("relu", layer.inputs, y)};
}

const RegisterLayer kActivationLayer({
    .name = "activation",
    .summary = "An activation function, by name.",
    .parameters = {{"activation", "", "such as relu, gelu or softmax"}},
    .build =
        [](const LayerCall& layer) { return Tensors{activate(layer.input(), layer.text("activation"))}; },
});

const RegisterLayer kReluLayer({
    .name = "relu",
    .summary = "The rectified linear unit.",
    .parameters = {{"max_value", "none", "the largest output"},
                   {"negative_slope", "0", "the slope below the threshold"},
                   {"threshold", "0", "inputs above it pass"}},
    .build = build_relu,
});

const RegisterLayer kLeakyReluLayer({
    .name = "leaky_relu",
    .aliases = {"LeakyReLU"},
    .summary = "A ReLU with a slope below zero.",
    .parameters = {{"negative_slope", "0.3", "the slope below zero"}},
    .build =
        [](const LayerCall& layer) {
          return Tensors{
              map("leaky_relu", layer.inputs, leaky(Expr::operand(0), layer.number("negative_slope")))};
        },
});

const RegisterLayer kEluLayer({
    .name = "elu",
    .summary = "The exponential linear unit.",
    .parameters = {{"alpha", "1", "the scale below zero"}},
    .build =
        [](const LayerCall& layer) {
          return Tensors{
              map("elu", layer.inputs, exponential_linear(Expr::operand(0), layer.number("alpha")))};
        },
});

const bool kNamedActivationLayers = [] {
  for (const Activation& activation : activations()) {
    if (!activation.is_layer) continue;
    RegisterLayer({
        .name = activation.name,
        .summary = "The activation of that name.",
        .build = [&activation](
                     const LayerCall& layer) { return Tensors{activate(layer.input(), activation.name)}; },
    });
  }
  return true;
}();

}  // namespace

std::optional<Expr> activation_formula(const Expr& x, const std::string& activation) {
  const Activation& found = find_activation(activation);
  if (found.formula == nullptr) return std::nullopt;
  return found.formula(x);
}

Tensor activate(Tensor x, const std::string& activation) {
  const Activation& found = find_activation(activation);
  if (found.name == "linear") return x;
  if (found.name == "gelu") return gelu(x, false);
  if (found.name == "softmax") return softmax(x);
  if (found.name == "log_softmax") return log_softmax(x);
  return map(found.name, {x}, found.formula(Expr::operand(0)));
}

}  // namespace tilesim::kernels
