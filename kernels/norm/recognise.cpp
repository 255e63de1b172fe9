// Finds layer, RMS and batch norms in the forms that frameworks write, and puts the optimised op in their
// place.
#include <set>

#include "kernels/elementwise/patterns.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

/// A pattern, and which of the optional labels it has.
struct Form {
  Pattern pattern;
  std::set<std::string> labels;

  Form(const char* label)
      : pattern(label), labels{label} {}  // NOLINT(google-explicit-constructor): forms nest as text.
  Form(Pattern whole, const std::vector<Form>& parts) : pattern(std::move(whole)) {
    for (const Form& part : parts) labels.insert(part.labels.begin(), part.labels.end());
  }
};

using Forms = std::vector<Form>;

Form of(Fn fn, const Form& a) { return {applies(fn, {a.pattern}), {a}}; }
Form of(Fn fn, const Form& a, const Form& b) { return {applies(fn, {a.pattern, b.pattern}), {a, b}}; }

Form mean_of(const Form& x, const char* label) {
  const auto is_mean = [](const Op& op) {
    const PlainReduction* plain = plain_reduction(op);
    return plain != nullptr && plain->reduction == Reduction::Mean;
  };
  return {Pattern(is_mean, {x.pattern}).as(label), {x, label}};
}

Forms mean_squares(const Form& x) {
  const Expr operand = Expr::operand(0);
  return {mean_of(of(Fn::Pow, x, "two"), "variance"), mean_of(of(Fn::Mul, x, x), "variance"),
          mean_of({computes(operand * operand, {x.pattern}), {x}}, "variance")};
}

Forms variances(const Form& mean) {
  Forms forms = mean_squares(of(Fn::Sub, "x", mean));
  const Expr difference = Expr::operand(0) - Expr::operand(1);
  for (const Pattern& centre : {mean.pattern, op_named("stop_gradient", {mean.pattern})})
    forms.push_back(mean_of({computes(difference * difference, {"x", centre}), {mean}}, "variance"));
  return forms;
}

/// x over the deviation.
Forms standardized(const Form& x, const Form& variance) {
  const Form padded = of(Fn::Add, variance, "epsilon");
  const Form deviation = of(Fn::Sqrt, padded);
  return {of(Fn::Div, x, deviation), of(Fn::Mul, x, of(Fn::Rsqrt, padded)),
          of(Fn::Mul, x, of(Fn::Reciprocal, deviation)), of(Fn::Mul, x, of(Fn::Div, "one", deviation))};
}

Dims axes_of(const Match& match, const std::string& label) {
  return plain_reduction(*match.producer(match[label]).op)->axes;
}

bool is_a_norm(const Match& match, const std::set<std::string>& labels) {
  const Tensor x = match["x"];
  // An activation that multiplies or joins the result is not the norm's own.
  const auto is_parameter = [&](const char* label) {
    if (!labels.contains(label)) return true;
    const Tensor tensor = match[label];
    return tensor.info().role == Role::Weight || tensor.shape().product() < x.shape().product();
  };
  return match["y"].type() == x.type() && is_float(x.dtype()) &&
         scalar_constant(match["epsilon"]).value_or(-1) >= 0 && match["variance"].rank() == x.rank() &&
         is_parameter("gamma") && is_parameter("beta") &&
         (!labels.contains("two") || scalar_constant(match["two"]) == 2) &&
         (!labels.contains("one") || scalar_constant(match["one"]) == 1) &&
         (!labels.contains("mean") || axes_of(match, "mean") == axes_of(match, "variance"));
}

Tensors optimised_norm(const Match& match, const std::set<std::string>& labels) {
  const auto optional = [&](const char* label) { return labels.contains(label) ? match[label] : Tensor{}; };
  const Dims axes = axes_of(match, "variance");
  const double epsilon = *scalar_constant(match["epsilon"]);
  if (!labels.contains("mean")) return {rms_norm(match["x"], optional("gamma"), axes, epsilon)};
  return {layer_norm(match["x"], optional("gamma"), optional("beta"), axes, epsilon).y};
}

/// Longer forms go first, and a layer norm before the RMS norm of x - mean that it contains.
void add_norm_rule(const Form& form) {
  const std::set<std::string>& labels = form.labels;
  const int length = (labels.contains("mean") ? 4 : 0) + (labels.contains("gamma") ? 1 : 0) +
                     (labels.contains("beta") ? 1 : 0);
  RegisterRule({labels.contains("mean") ? "recognise_layer_norm" : "recognise_rms_norm", RuleStage::Recognise,
                kMiddle - length, form.pattern.as("y"),
                [labels](const Match& match) { return is_a_norm(match, labels); },
                [labels](const Match& match) { return optimised_norm(match, labels); }});
}

/// TensorFlow and Keras work out one scale and one shift first.
Forms scaled_and_shifted(const Form& mean, const Form& variance) {
  const Form scale = of(Fn::Mul, of(Fn::Rsqrt, of(Fn::Add, variance, "epsilon")), "gamma");
  const Form scaled = of(Fn::Mul, "x", scale);
  return {of(Fn::Add, scaled, of(Fn::Sub, "beta", of(Fn::Mul, mean, scale))),
          of(Fn::Add, scaled, of(Fn::Add, "beta", of(Fn::Mul, of(Fn::Neg, mean), scale)))};
}

bool is_a_batch_norm(const Match& match) {
  const Tensor x = match["x"];
  const auto is_vector = [&](const char* label) { return match[label].shape() == Dims{x.shape().back()}; };
  return x.rank() >= 2 && is_float(x.dtype()) && match["y"].type() == x.type() &&
         scalar_constant(match["epsilon"]).value_or(-1) >= 0 &&
         std::ranges::all_of(std::array{"gamma", "beta", "mean", "variance"}, is_vector);
}

Tensors optimised_batch_norm(const Match& match) {
  return {batch_norm_inference(match["x"], match["gamma"], match["beta"], match["mean"], match["variance"],
                               *scalar_constant(match["epsilon"]))};
}

const bool kNormRules = [] {
  for (const Form& form : scaled_and_shifted("mean", "variance"))
    RegisterRule({"recognise_batch_norm", RuleStage::Recognise, kMiddle, form.pattern.as("y"),
                  is_a_batch_norm, optimised_batch_norm});
  const Form mean = mean_of("x", "mean");
  for (const Form& variance : variances(mean)) {
    for (const Form& plain : standardized(of(Fn::Sub, "x", mean), variance)) {
      const Form scaled = of(Fn::Mul, plain, "gamma");
      for (const Form& form : {plain, scaled, of(Fn::Add, scaled, "beta")}) add_norm_rule(form);
    }
    for (const Form& form : scaled_and_shifted(mean, variance)) add_norm_rule(form);
  }
  for (const Form& mean_square : mean_squares("x")) {
    for (const Form& plain : standardized("x", mean_square)) {
      for (const Form& form : {plain, of(Fn::Mul, plain, "gamma")}) add_norm_rule(form);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tilesim::kernels
