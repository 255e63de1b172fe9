// What the macros of op_package.hpp expand to. Packages do not call this themselves.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "tensors.hpp"

// Hidden, so that each shared library has a description of its own.
#pragma GCC visibility push(hidden)
namespace tilesim::package::detail {

inline Description& description() {
  static Description instance;
  return instance;
}

inline OpDescription& op(const std::string& name) { return description().ops[name]; }

template <typename Argument>
constexpr bool kIsTensor = std::is_base_of_v<Tensor, std::decay_t<Argument>>;

/// 0 for an output, 1 for an input and 2 for a scalar.
template <typename Argument>
constexpr int kKind = !kIsTensor<Argument>                                ? 2
                      : std::is_same_v<Argument, std::decay_t<Argument>&> ? 0
                                                                          : 1;

template <typename... Arguments>
constexpr bool in_order() {
  int last = 0;
  for (const int kind : {kKind<Arguments>...}) {
    if (kind < last) return false;
    last = kind;
  }
  return true;
}

template <typename Argument>
void describe_argument(Implementation& implementation) {
  if constexpr (kKind<Argument> == 2) {
    ++implementation.scalars;
  } else if constexpr (std::is_same_v<Argument, Tensor&>) {
    implementation.outputs.push_back({std::nullopt, Layout::Flat, Memory::Main});
  } else {
    (kKind<Argument> == 0 ? implementation.outputs : implementation.inputs)
        .push_back(std::decay_t<Argument>::kSignature);
  }
}

template <typename Argument>
std::decay_t<Argument> make_argument(const std::vector<const Elements*>& tensors,
                                     const std::vector<double>& scalars, std::size_t position) {
  if constexpr (kIsTensor<Argument>) {
    return std::decay_t<Argument>(*tensors[position]);
  } else {
    return static_cast<std::decay_t<Argument>>(scalars[position - tensors.size()]);
  }
}

template <typename... Arguments>
void add_implementation(GraphStatus (*function)(Arguments...), const char* text, const std::string& name,
                        CostFunction cost) {
  static_assert(in_order<Arguments...>(),
                "an implementation takes its outputs (T&), then its inputs (const T&), then its scalars");
  Implementation implementation;
  implementation.name = text;
  if (text[0] == '(') implementation.name = implementation.name.substr(1, implementation.name.size() - 2);
  implementation.cost = std::move(cost);
  (describe_argument<Arguments>(implementation), ...);
  implementation.run = [function](const std::vector<const Elements*>& tensors,
                                  const std::vector<double>& scalars) {
    std::size_t position = 0;
    std::tuple<std::decay_t<Arguments>...> arguments{
        make_argument<Arguments>(tensors, scalars, position++)...};
    return std::apply(function, arguments);
  };
  op(name).implementations.push_back(std::move(implementation));
}

template <typename... Flags>
CostFunction cost_of_instructions(double instructions, Flags... flags) {
  const bool on_vectors = (0U | ... | flags) != 0;
  return [=](const Work& work) {
    return on_vectors ? work.vector_cycles(instructions) : work.scalar_cycles(instructions);
  };
}

template <typename... Flags>
CostFunction cost_of_function(CostFunction cost, Flags... /*flags*/) {
  return cost;
}

template <typename... Clauses>
void add_properties(SourceLine source, const Term& term, const Clauses&... clauses) {
  op(term.name).properties.push_back({term, {clauses...}, std::move(source)});
}

}  // namespace tilesim::package::detail
#pragma GCC visibility pop

#define TILESIM_JOIN_NOW(a, b) a##b
#define TILESIM_JOIN(a, b) TILESIM_JOIN_NOW(a, b)

/// Runs a statement when the library is loaded.
#define TILESIM_ON_LOAD(...)                                                           \
  [[maybe_unused]] static const bool TILESIM_JOIN(tilesim_loaded_, __COUNTER__) = [] { \
    using namespace ::tilesim::package;                                                \
    namespace tilesim_detail = ::tilesim::package::detail;                             \
    __VA_ARGS__;                                                                       \
    return true;                                                                       \
  }();

#define TILESIM_ADD_RULE(uses_def_opt, ...) \
  TILESIM_ON_LOAD(                          \
      tilesim_detail::description().rules.push_back({{__FILE__, __LINE__}, uses_def_opt, __VA_ARGS__}))
