#pragma once

#include <list>

#include "kernels/package/include/tilesim/op_package/description.hpp"
#include "sim/migrate/source.hpp"

namespace tilesim::sim {

/// What the type of one of an implementation's tensors promises.
struct TensorPromise {
  bool is_output = false;
  bool is_generic = false;
  std::optional<package::Layout> layout;
  std::optional<package::Memory> memory;

  bool operator==(const TensorPromise&) const = default;
};

/// One use of DEF_PACKAGE_OP or its kin.
struct Registration {
  const Source* source = nullptr;
  const MacroUse* macro = nullptr;
  std::string op;  ///< Empty if a macro's argument or an expression gives it.
  std::string function;
  std::vector<TensorPromise> tensors;  ///< Outputs first.
  bool names_generic_type = false;     ///< Among its template arguments.
  std::string raw_generic_input;       ///< A generic input whose stored bytes the function reads.
  std::string doubt;                   ///< Why `tensors` is not known; empty if it is.
};

bool is_registration(const MacroUse& macro);

/// The op's name; for a constant that is defined elsewhere, the constant's. Empty if neither is known.
std::string op_name(const Source& source, Tokens expression);

/// Looks for the function in its own source, and then in the others.
Registration read_registration(const Source& source, const MacroUse& macro, const std::list<Source>& all);

}  // namespace tilesim::sim
