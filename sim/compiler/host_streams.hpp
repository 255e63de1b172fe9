#pragma once

#include "sim/compiler/executable.hpp"

namespace tilesim::sim {

/// The fetches, or if there are none the model's outputs.
std::vector<SentTensor> find_results(Model& model, const Request& request);

std::vector<kernels::TensorId> tensors_of(const std::vector<SentTensor>& sent);

/// Has the host write every input that is read before the first node, and read the results after the last.
void attach_host(kernels::Graph& graph, const std::vector<SentTensor>& sent);

}  // namespace tilesim::sim
