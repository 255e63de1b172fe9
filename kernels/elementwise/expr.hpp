#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/fingerprint.hpp"
#include "memory/dtype.hpp"

namespace tilesim::kernels {

/// What a vector unit does to single elements. Comparisons and logic give 0 or 1.
enum class Fn : std::uint8_t {
  // Leaves.
  Operand,
  Constant,
  // One argument.
  Neg,
  Abs,
  Sign,
  Floor,
  Ceil,
  Round,
  Trunc,
  Not,
  IsNan,
  IsInf,
  Reciprocal,
  Sqrt,
  Rsqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Relu,
  Sigmoid,
  Softplus,
  Swish,
  GeluTanh,
  GeluErf,
  // Two.
  Add,
  Sub,
  Mul,
  Div,
  Pow,
  Min,
  Max,
  FloorMod,
  TruncMod,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  And,
  Or,
  Xor,
  // Three: condition, then, else.
  Select,
  // One: what is left of a narrowing cast once it is fused.
  ToFloat16,
  ToBFloat16,
  Erfc,
  // Three: the value, a scale and a zero point.
  Quantise,    ///< round(x / scale) + zero point.
  Dequantise,  ///< (x - zero point) x scale.
};

/// GeluTanh is x / 2 x (1 + tanh(kGeluScale x (x + kGeluCubic x x^3))).
inline constexpr double kGeluScale = 0.7978845608028654;
inline constexpr double kGeluCubic = 0.044715;

/// A formula over the elements of some operands, which one codelet evaluates without storing what lies
/// between. Immutable; a subexpression that is used twice is computed once.
class Expr {
 public:
  struct Node {
    Fn fn = Fn::Constant;
    double value = 0;  ///< The constant, or the operand's position.
    std::vector<Expr> arguments;
  };

  Expr(double constant);  // NOLINT(google-explicit-constructor): formulas read like `0.5 * x`.
  Expr(Fn fn, std::vector<Expr> arguments);
  static Expr operand(int position);

  const Node& node() const { return *node_; }

 private:
  std::shared_ptr<const Node> node_;
};

inline Expr call(Fn fn, const Expr& a) { return {fn, {a}}; }
inline Expr call(Fn fn, const Expr& a, const Expr& b) { return {fn, {a, b}}; }
inline Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return {Fn::Select, {condition, a, b}};
}
inline Expr operator-(const Expr& a) { return call(Fn::Neg, a); }
inline Expr operator+(const Expr& a, const Expr& b) { return call(Fn::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return call(Fn::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return call(Fn::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return call(Fn::Div, a, b); }

inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) {
  return call(Fn::Min, call(Fn::Max, x, low), high);
}

/// What is left of a formula's value once it is stored in an integer type.
Expr as_integer(const Expr& formula, memory::DType dtype);

/// What is known of a function apart from its values.
struct FnInfo {
  const char* name;  ///< "floor_mod".
  int arity;
};

const FnInfo& info_of(Fn fn);

/// Whether its result is 0 or 1.
constexpr bool gives_bool(Fn fn) {
  return fn == Fn::Not || fn == Fn::IsNan || fn == Fn::IsInf || (fn >= Fn::Equal && fn <= Fn::Xor);
}

/// The formula's value, if it is one number.
std::optional<double> constant_of(const Expr& formula);

/// The formula with operand i replaced by operands[i].
Expr substitute(const Expr& formula, const std::vector<Expr>& operands);

/// Equal for formulas that compute the same in the same way.
std::string to_string(const Expr& formula);

inline void describe(Fingerprint& print, const Expr& formula) { print.add(to_string(formula)); }

}  // namespace tilesim::kernels
