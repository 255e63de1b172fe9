#pragma once

#include <vector>

#include "compiler/model.hpp"
#include "tiles/target.hpp"
#include "traces/validation.hpp"

// What a simulation has to beat: a time that is linear in a model's FLOPs, bytes and ops.
namespace tilesim::sim {

/// The formula's terms, in cycles but for a factor each.
std::vector<double> baseline_terms(const compiler::Model& model, const tiles::Target& target);

/// Sets each row's `baseline_error`, from factors fitted to the rows of the other folds, if there are any.
void fit_baseline(std::vector<traces::Prediction>& rows, const std::vector<int>& folds);

}  // namespace tilesim::sim
