#pragma once

#include "graph/op.hpp"

// A small graph that runs once for each index of some tensors' first axis.
namespace tilesim::kernels {

struct ScanInputs {
  Tensors states;     ///< Passed from turn to turn. Their first axis is a batch, whose rows never meet.
  Tensors sequences;  ///< At least one. The body sees one element of the first axis.
  Tensors constants;
};

struct ScanOutputs {
  Tensors states;  ///< The body computes each of these and the sequences anew: none may be a view of a state.
  Tensors sequences;  ///< Stacked along a new first axis.
  Tensors sums;       ///< Added up over the turns.
};

/// Adds one turn's nodes to the graph of its inputs. It is kept, so it must not capture references.
using ScanBody = std::function<ScanOutputs(const ScanInputs&)>;

/// The body is compiled once and runs in a loop, so code does not grow with the turns. Has no gradient.
ScanOutputs scan(const std::string& name, const ScanInputs& inputs, const ScanBody& body,
                 bool reverse = false);

/// The same results from a copy of the body for each turn, which autodiff can differentiate.
ScanOutputs unroll(const ScanInputs& inputs, const ScanBody& body, bool reverse = false);

}  // namespace tilesim::kernels
