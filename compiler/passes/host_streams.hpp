#pragma once

#include "compiler/executable.hpp"

namespace tilesim::compiler {

/// The fetches, or if there are none the model's outputs.
std::vector<SentTensor> find_results(Model& model, const Request& request);

std::vector<TensorId> tensors_of(const std::vector<SentTensor>& sent);

/// Has the host write every input that is read before the first node, and read the results after the last.
void attach_host(Graph& graph, const std::vector<SentTensor>& sent);

}  // namespace tilesim::compiler
