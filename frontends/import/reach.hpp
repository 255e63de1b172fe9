#pragma once

#include <set>
#include <vector>

#include "frontends/import/source_graph.hpp"

namespace tilesim::frontends {

/// Whether a node needs its input at this position.
using NeedsInput = std::function<bool(int node, std::size_t position)>;

/// The nodes that `roots` need, each after its inputs. Refuses an input that nothing gives. Refuses a cycle,
/// unless one of the nodes is not supported: that is the better message for a loop.
std::vector<int> needed_nodes(const SourceGraph& source, const std::vector<int>& roots,
                              const NeedsInput& needs, const std::function<bool(int node)>& is_supported);

/// The other nodes that must run before those, because of control inputs.
std::vector<int> control_dependencies(const SourceGraph& source, const std::vector<int>& needed);

}  // namespace tilesim::frontends
