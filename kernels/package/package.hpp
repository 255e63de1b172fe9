#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilesim::graph {
struct Rule;
}

namespace tilesim::kernels {

/// A loaded op package. Its ops are layer kinds from then on; its rules apply only where they are passed.
struct OpPackage {
  std::string name;
  std::vector<const graph::Rule*> rules;
  std::vector<std::string> warnings;
};

/// Loads a shared library once, for the life of the process. Refuses one that is no sound package.
const OpPackage& load_op_package(const std::string& path);

/// Whether this is one of the eight ops that only the layout-and-placement pass may insert.
bool is_layout_op(std::string_view name);

// The advice that loading a package and `tilesim migrate` both give.
std::string layout_op_advice(const std::string& op);
std::string def_opt_advice();

}  // namespace tilesim::kernels
