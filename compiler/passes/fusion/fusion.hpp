#pragma once

#include "graph/rewrite.hpp"

// Passes over primitive ops, after autodiff. Each is linear in the graph, and decides from a node's
// neighbours alone: so equal layers change equally, and the order of independent ones does not matter.
namespace tilesim::compiler {

/// Takes what depends only on constants, and on weights that the step never changes, out of the step.
void fold_weights(const graph::RewriteJob& job);

/// Takes the work behind these results out of the step, which then reads a weight for each. Codes that have a
/// name give it to the weight, in reports.
void hold_in_weights(const graph::RewriteJob& job, const std::vector<bool>& results);

/// Joins element-wise ops to each other, to the reductions that read them and to those that they read.
/// Returns whether anything changed.
bool fuse_chains(const graph::RewriteJob& job);

}  // namespace tilesim::compiler
