#pragma once

#include "compiler/model.hpp"
#include "tiles/target.hpp"

namespace tilesim::sim {

/// The front ends' Evaluator: it runs the model's codelets on one tile.
memory::HostTensor evaluate_constant(compiler::Model model, graph::TensorId result);

/// One tile with room for everything. Its time counts for nothing.
tiles::Target scratch_machine(const graph::Graph& graph);

/// Runs the graph on the feeds, and gives the largest magnitude in each of the tensors.
std::vector<double> measure_ranges(graph::Graph graph, const std::vector<graph::TensorId>& tensors,
                                   const memory::NamedTensors& feeds, std::uint64_t seed);

}  // namespace tilesim::sim
