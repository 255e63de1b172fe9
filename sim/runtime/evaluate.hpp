#pragma once

#include "compiler/model.hpp"

namespace tilesim::sim {

/// The front ends' Evaluator: it runs the model's codelets on one tile.
memory::HostTensor evaluate_constant(compiler::Model model, graph::TensorId result);

}  // namespace tilesim::sim
