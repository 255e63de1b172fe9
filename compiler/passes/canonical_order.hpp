#pragma once

#include "compiler/executable.hpp"

namespace tilesim::compiler {

/// Orders the nodes by how they are wired, so that no figure depends on the order in which a file lists
/// independent layers. No node passes the edge of a stage, a node with side effects or, under recomputation,
/// the edge of a block.
void order_by_wiring(Model& model, const std::vector<SentTensor>& results);

}  // namespace tilesim::compiler
