// Adds ops and rewrite rules to tilesim from a shared library. docs/op-packages.md is the tutorial.
#pragma once

#include "op_package/registration.hpp"

namespace tilesim::package {

// These names are those of Qualcomm's guidance.
// NOLINTBEGIN(readability-identifier-naming)

/// An op of this package, or else a built-in one, over tensors' names and other ops.
template <typename... Operands>
Term Op(const Term& name, const Operands&... operands) {
  Term term = name;
  term.is_op = true;
  term.operands = {Term(operands)...};
  return term;
}

/// The built-in op, even if the package has one of that name.
inline Term FROM_DEFAULT_PACKAGE(const char* name) {
  Term term(name);
  term.is_built_in = true;
  return term;
}

// The clauses of DEF_TENSOR_PROPERTIES. "*" stands for every output.
template <typename... Names>
Clause Flat(const Names&... names) {
  return {Layout::Flat, std::nullopt, {std::string(names)...}};
}
template <typename... Names>
Clause Crouton(const Names&... names) {
  return {Layout::Crouton, std::nullopt, {std::string(names)...}};
}
template <typename... Names>
Clause Tcm(const Names&... names) {
  return {std::nullopt, Memory::Tcm, {std::string(names)...}};
}
template <typename... Names>
Clause MainMemory(const Names&... names) {
  return {std::nullopt, Memory::Main, {std::string(names)...}};
}
/// Names the outputs, for the other clauses.
template <typename... Names>
Clause Outputs(const Names&... names) {
  return {std::nullopt, std::nullopt, {std::string(names)...}};
}

/// Priorities. Lower numbers run first.
inline constexpr int EARLY = 2000;
inline constexpr int MIDDLE = 3000;
inline constexpr int LATE = 4000;

/// The constraint that always holds.
inline bool OK(const Matched& /*matched*/) { return true; }
// NOLINTEND(readability-identifier-naming)

struct Flags {
  /// A constant cost counts instructions for each vector, not for each element.
  static constexpr unsigned RESOURCE_HVX = 1;
};

/// For DEF_PACKAGE_OP_SHAPES: one output, like the first input.
inline std::vector<Type> same_as_input(const Call& call) { return {call.inputs.front()}; }

/// For DEF_PACKAGE_OP_CUT: each output element needs the same element of every input.
inline std::vector<Region> element_wise(const Call& call, const Region& part) {
  std::vector<Region> parts(call.inputs.size(), part);
  return parts;
}

}  // namespace tilesim::package

/// Once in each library. A model file calls its ops `name::Op`.
#define DEF_OP_PACKAGE(package_name)                                                      \
  TILESIM_ON_LOAD(tilesim_detail::description().name = (package_name))                    \
  extern "C" __attribute__((visibility("default"))) void tilesim_op_package(              \
      ::tilesim::package::Entry* entry) {                                                 \
    *entry = {::tilesim::package::kInterfaceVersion, ::tilesim::package::kInterfaceBytes, \
              &::tilesim::package::detail::description()};                                \
  }

/// One implementation, with the cost of DEF_PACKAGE_OP_COST.
#define DEF_PACKAGE_OP(function, name) \
  TILESIM_ON_LOAD(tilesim_detail::add_implementation(function, #function, name, {}))

/// (function, name, instructions, flags...): with a cost in instructions for each output element or vector.
#define DEF_PACKAGE_OP_AND_COST_AND_FLAGS(function, name, ...)                  \
  TILESIM_ON_LOAD(tilesim_detail::add_implementation(function, #function, name, \
                                                     tilesim_detail::cost_of_instructions(__VA_ARGS__)))

/// (function, name, cost, flags...): with a `double cost(const Work&)` that gives cycles.
#define DEF_PACKAGE_OP_AND_COST_F_AND_FLAGS(function, name, ...)                \
  TILESIM_ON_LOAD(tilesim_detail::add_implementation(function, #function, name, \
                                                     tilesim_detail::cost_of_function(__VA_ARGS__)))

/// Required: `std::vector<Type> shapes(const Call&)`. It throws a std::exception to refuse its inputs.
#define DEF_PACKAGE_OP_SHAPES(name, ...) TILESIM_ON_LOAD(tilesim_detail::op(name).shapes = __VA_ARGS__)

/// `double cost(const Work&)`, for the implementations that state none.
#define DEF_PACKAGE_OP_COST(name, ...) TILESIM_ON_LOAD(tilesim_detail::op(name).cost = __VA_ARGS__)

/// `std::vector<Region> cut(const Call&, const Region&)`. Without it, the op runs whole, on one tile.
#define DEF_PACKAGE_OP_CUT(name, ...) TILESIM_ON_LOAD(tilesim_detail::op(name).cut = __VA_ARGS__)

/// A term for each input, over "in0", "out0", "grad0" and so on; "none" for an input without a gradient.
#define DEF_PACKAGE_OP_GRADIENT(name, ...) TILESIM_ON_LOAD(tilesim_detail::op(name).gradients = {__VA_ARGS__})

/// The next scalar argument of the implementations, which a layer sets by this key.
#define DEF_PACKAGE_PARAM(name, key, fallback) \
  TILESIM_ON_LOAD(tilesim_detail::op(name).parameters.emplace_back(key, fallback))

/// (Op("Name", "in0", ...), clauses...). What no clause names is left to the layout-and-placement pass.
#define DEF_TENSOR_PROPERTIES(...) \
  TILESIM_ON_LOAD(tilesim_detail::add_properties({__FILE__, __LINE__}, __VA_ARGS__))

/// (priority, pattern, constraint, replacement). The constraint is OK, or a `bool(const Matched&)`.
#define DEF_PACKAGE_OPTIMIZATION(priority, ...) TILESIM_ADD_RULE(false, priority, 0, __VA_ARGS__)

/// (priority, flags, pattern, constraint, replacement).
#define DEF_PACKAGE_OPTIMIZATION_WITH_FLAGS(...) TILESIM_ADD_RULE(false, __VA_ARGS__)

/// For built-in rules only. In a package it works as DEF_PACKAGE_OPTIMIZATION does, with a warning.
#define DEF_OPT(priority, ...) TILESIM_ADD_RULE(true, priority, 0, __VA_ARGS__)
