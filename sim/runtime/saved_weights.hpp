#pragma once

#include "sim/runtime/session.hpp"
#include "traces/output_folder.hpp"

// Weights in a folder: a .npy file each, and weights.json, which gives each name its file.
namespace tilesim::sim {

void save_weights(const NamedTensors& weights, traces::OutputFolder& folder);

NamedTensors read_saved_weights(const std::string& folder);

/// Makes these the model's initial values. Refuses another shape, and a set that has none of the model's
/// weights. A weight that it lacks gets a note.
void start_from(const NamedTensors& weights, compiler::Model& model);

}  // namespace tilesim::sim
