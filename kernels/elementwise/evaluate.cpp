// The arithmetic of formulas: one tight loop for each function, over blocks that stay in the host's cache.
#include <cmath>
#include <numbers>

#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

constexpr Index kBlock = 256;

template <typename T>
T logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

template <typename T>
T floored_remainder(T a, T b) {
  const T remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

float rounded(memory::DType dtype, float x) {
  round_to(dtype, &x, 1);
  return x;
}

template <typename T>
void apply_unary(Fn fn, const T* __restrict a, T* __restrict out, Index count) {
  const auto each = [&](auto function) {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<T>(function(a[i]));
  };
  switch (fn) {
    case Fn::Neg: return each([](T x) { return -x; });
    case Fn::Abs: return each([](T x) { return std::abs(x); });
    case Fn::Sign: return each([](T x) { return x > 0 ? T{1} : x < 0 ? T{-1} : x; });
    case Fn::Floor: return each([](T x) { return std::floor(x); });
    case Fn::Ceil: return each([](T x) { return std::ceil(x); });
    case Fn::Round: return each([](T x) { return std::nearbyint(x); });
    case Fn::Trunc: return each([](T x) { return std::trunc(x); });
    case Fn::Not: return each([](T x) { return x == 0; });
    case Fn::IsNan: return each([](T x) { return std::isnan(x); });
    case Fn::IsInf: return each([](T x) { return std::isinf(x); });
    case Fn::Reciprocal: return each([](T x) { return 1 / x; });
    case Fn::Sqrt: return each([](T x) { return std::sqrt(x); });
    case Fn::Rsqrt: return each([](T x) { return 1 / std::sqrt(x); });
    case Fn::Exp: return each([](T x) { return std::exp(x); });
    case Fn::Expm1: return each([](T x) { return std::expm1(x); });
    case Fn::Log: return each([](T x) { return std::log(x); });
    case Fn::Log1p: return each([](T x) { return std::log1p(x); });
    case Fn::Erf: return each([](T x) { return std::erf(x); });
    case Fn::Erfc: return each([](T x) { return std::erfc(x); });
    case Fn::Sin: return each([](T x) { return std::sin(x); });
    case Fn::Cos: return each([](T x) { return std::cos(x); });
    case Fn::Tan: return each([](T x) { return std::tan(x); });
    case Fn::Asin: return each([](T x) { return std::asin(x); });
    case Fn::Acos: return each([](T x) { return std::acos(x); });
    case Fn::Atan: return each([](T x) { return std::atan(x); });
    case Fn::Sinh: return each([](T x) { return std::sinh(x); });
    case Fn::Cosh: return each([](T x) { return std::cosh(x); });
    case Fn::Tanh: return each([](T x) { return std::tanh(x); });
    case Fn::Asinh: return each([](T x) { return std::asinh(x); });
    case Fn::Acosh: return each([](T x) { return std::acosh(x); });
    case Fn::Atanh: return each([](T x) { return std::atanh(x); });
    case Fn::Relu: return each([](T x) { return x < 0 ? T{0} : x; });
    case Fn::Sigmoid: return each([](T x) { return logistic(x); });
    case Fn::Softplus:
      return each([](T x) { return std::max(x, T{0}) + std::log1p(std::exp(-std::abs(x))); });
    case Fn::Swish: return each([](T x) { return x * logistic(x); });
    case Fn::GeluTanh:
      return each(
          [](T x) { return x / 2 * (1 + std::tanh(T(kGeluScale) * (x + T(kGeluCubic) * x * x * x))); });
    case Fn::GeluErf: return each([](T x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>); });
    case Fn::ToFloat16:
      return each([](T x) { return rounded(memory::DType::Float16, static_cast<float>(x)); });
    case Fn::ToBFloat16:
      return each([](T x) { return rounded(memory::DType::BFloat16, static_cast<float>(x)); });
    default: throw_internal_error("every function of one argument has a loop");
  }
}

template <typename T>
void apply_binary(Fn fn, const T* a, const T* b, T* __restrict out, Index count) {
  const auto each = [&](auto function) {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<T>(function(a[i], b[i]));
  };
  switch (fn) {
    case Fn::Add: return each([](T x, T y) { return x + y; });
    case Fn::Sub: return each([](T x, T y) { return x - y; });
    case Fn::Mul: return each([](T x, T y) { return x * y; });
    case Fn::Div: return each([](T x, T y) { return x / y; });
    case Fn::Pow: return each([](T x, T y) { return std::pow(x, y); });
    case Fn::Min: return each([](T x, T y) { return x < y || std::isnan(x) ? x : y; });
    case Fn::Max: return each([](T x, T y) { return x > y || std::isnan(x) ? x : y; });
    case Fn::FloorMod: return each([](T x, T y) { return floored_remainder(x, y); });
    case Fn::TruncMod: return each([](T x, T y) { return std::fmod(x, y); });
    case Fn::Equal: return each([](T x, T y) { return x == y; });
    case Fn::NotEqual: return each([](T x, T y) { return x != y; });
    case Fn::Less: return each([](T x, T y) { return x < y; });
    case Fn::LessEqual: return each([](T x, T y) { return x <= y; });
    case Fn::Greater: return each([](T x, T y) { return x > y; });
    case Fn::GreaterEqual: return each([](T x, T y) { return x >= y; });
    case Fn::And: return each([](T x, T y) { return x != 0 && y != 0; });
    case Fn::Or: return each([](T x, T y) { return x != 0 || y != 0; });
    case Fn::Xor: return each([](T x, T y) { return (x != 0) != (y != 0); });
    default: throw_internal_error("every function of two arguments has a loop");
  }
}

template <typename T>
void apply_function(Fn fn, const T* a, const T* b, const T* c, T* __restrict out, Index count) {
  if (info_of(fn).arity == 1) return apply_unary(fn, a, out, count);
  if (info_of(fn).arity == 2) return apply_binary(fn, a, b, out, count);
  if (fn == Fn::Quantise) {
    for (Index i = 0; i < count; ++i)
      out[i] = std::nearbyint(static_cast<float>(a[i]) / static_cast<float>(b[i])) + c[i];
  } else if (fn == Fn::Dequantise) {
    for (Index i = 0; i < count; ++i) out[i] = (a[i] - c[i]) * b[i];
  } else {
    for (Index i = 0; i < count; ++i) out[i] = a[i] != 0 ? b[i] : c[i];
  }
}

/// Repeats a cell of shape `from` to `extent`, from the innermost axis outwards.
template <typename T>
std::vector<T> repeat_to(std::vector<T> values, const Dims& from, const Dims& extent) {
  Index run = 1;
  for (int axis = extent.size() - 1; axis >= 0; --axis) {
    if (from[axis] != extent[axis]) {
      std::vector<T> wider(values.size() * extent[axis]);
      T* to = wider.data();
      for (const T* source = values.data(); to != wider.data() + wider.size(); source += run) {
        if (run == 1) {
          to = std::fill_n(to, extent[axis], *source);
        } else {
          for (Index copy = 0; copy < extent[axis]; ++copy) to = std::copy_n(source, run, to);
        }
      }
      values = std::move(wider);
    }
    run *= extent[axis];
  }
  return values;
}

}  // namespace

template <typename Number>
std::vector<std::vector<Number>> Formulas::evaluate(const std::vector<std::vector<Number>>& operands,
                                                    Index count) const {
  const Index block = std::min(kBlock, count);
  std::vector<Number> registers(instructions_.size() * block);
  std::vector<const Number*> values(instructions_.size());
  std::vector<std::vector<Number>> results(results_.size(), std::vector<Number>(count));
  for (Index first = 0; first < count; first += block) {
    const Index size = std::min(block, count - first);
    for (std::size_t i = 0; i < instructions_.size(); ++i) {
      const auto& [fn, value, arguments] = instructions_[i];
      Number* out = &registers[i * block];
      values[i] = out;
      if (fn == Fn::Constant) {
        if (first == 0) std::fill_n(out, block, static_cast<Number>(value));
      } else if (fn == Fn::Operand) {
        const std::vector<Number>& operand = operands[static_cast<std::size_t>(value)];
        if (operand.size() > 1) {
          values[i] = &operand[first];
        } else if (first == 0) {
          std::fill_n(out, block, operand.front());
        }
      } else {
        apply_function(fn, values[arguments[0]], values[arguments[1]], values[arguments[2]], out, size);
      }
    }
    for (std::size_t i = 0; i < results.size(); ++i)
      std::copy_n(values[results_[i]], size, &results[i][first]);
  }
  return results;
}

template <typename Number>
std::vector<std::vector<Number>> load_broadcast(std::span<const tiles::Operand> operands,
                                                const Dims& extent) {
  std::vector<std::vector<Number>> cells(operands.size());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if constexpr (std::is_same_v<Number, float>) {
      cells[i] = operands[i].floats();
    } else {
      cells[i] = operands[i].doubles();
    }
    if (cells[i].size() > 1) cells[i] = repeat_to(std::move(cells[i]), operands[i].box.extent, extent);
  }
  return cells;
}

template <typename Number>
using Cells = std::vector<std::vector<Number>>;
template Cells<float> Formulas::evaluate(const Cells<float>&, Index) const;
template Cells<double> Formulas::evaluate(const Cells<double>&, Index) const;
template Cells<float> load_broadcast(std::span<const tiles::Operand>, const Dims&);
template Cells<double> load_broadcast(std::span<const tiles::Operand>, const Dims&);

}  // namespace tilesim::kernels
