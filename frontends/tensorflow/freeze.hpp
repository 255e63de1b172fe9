#pragma once

#include "frontends/load_options.hpp"

namespace tilesim::frontends {

struct FrozenGraph {
  std::string graph_def;  ///< Binary.
  std::vector<std::string> notes;
};

/// What `fetches`, or else the outputs, need of a GraphDef file, with constants in place of its variables. A
/// weight that `weights` lacks keeps its initial value, which `seed` may draw.
FrozenGraph freeze_graph_def(const std::string& path, const memory::NamedTensors& weights,
                             const std::vector<std::string>& fetches, std::uint64_t seed, Evaluator evaluate);

}  // namespace tilesim::frontends
