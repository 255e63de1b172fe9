// Finds x / 2 x gate(x) in the forms that frameworks write, and puts the one codelet in its place.
#include <map>
#include <numbers>

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/patterns.hpp"

namespace tilesim::kernels {
namespace {

/// Twice the normal distribution function, or its approximation.
struct Gate {
  Pattern pattern;
  std::map<std::string, double> constants;  ///< What each label must hold.
  bool approximate = false;
};

Pattern product_of(Pattern a, Pattern b) { return applies(Fn::Mul, {std::move(a), std::move(b)}); }
Pattern one_plus(Fn fn, Pattern argument) {
  return applies(Fn::Add, {applies(fn, {std::move(argument)}), "one"});
}

std::vector<Gate> gates() {
  using std::numbers::sqrt2;
  const Pattern negated = applies(Fn::Neg, {"x"});
  std::vector<Gate> all;
  for (const auto& [fn, factor] : {std::pair(Fn::Mul, 1 / sqrt2), std::pair(Fn::Div, sqrt2)}) {
    all.push_back({one_plus(Fn::Erf, applies(fn, {"x", "factor"})), {{"one", 1}, {"factor", factor}}});
    all.push_back({applies(Fn::Erfc, {applies(fn, {negated, "factor"})}), {{"factor", factor}}});
  }
  const auto add_tanh_gate = [&](const Pattern& cubic_term, std::map<std::string, double> constants) {
    constants.insert({{"one", 1}, {"scale", kGeluScale}, {"cubic", kGeluCubic}});
    all.push_back(
        {one_plus(Fn::Tanh, product_of(applies(Fn::Add, {"x", cubic_term}), "scale")), constants, true});
  };
  add_tanh_gate(product_of(applies(Fn::Pow, {"x", "three"}), "cubic"), {{"three", 3}});
  add_tanh_gate(product_of(product_of(product_of("x", "x"), "x"), "cubic"), {});
  add_tanh_gate(product_of(product_of(product_of("x", "cubic"), "x"), "x"), {});
  return all;
}

const bool kGeluRules = [] {
  for (const Gate& gate : gates()) {
    const auto holds = [constants = gate.constants](const Match& match) {
      const auto is_right = [&](const auto& constant) {
        return is_about(match[constant.first], constant.second);
      };
      return is_about(match["half"], 0.5) && std::ranges::all_of(constants, is_right) &&
             match["y"].type() == match["x"].type();
    };
    const auto replace = [approximate = gate.approximate](const Match& match) {
      return Tensors{gelu(match["x"], approximate)};
    };
    for (const Pattern& form : {product_of(product_of("x", "half"), gate.pattern),
                                product_of(product_of("x", gate.pattern), "half"),
                                product_of(product_of(gate.pattern, "half"), "x")}) {
      RegisterRule({"recognise_gelu", RuleStage::Recognise, kMiddle, form.as("y"), holds, replace});
    }
  }
  return true;
}();

}  // namespace
}  // namespace tilesim::kernels
