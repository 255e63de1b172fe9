#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// What a finished run tells without planning anything again: its energy, its area and what limits it.
traces::Findings conclude(const compiler::Executable& executable, const traces::Report& report);

/// Rows in one micro-batch of one replica; 0 if the model has no parameter `batch`.
Index batch_parameter(const compiler::Model& model, const traces::Report& report);

bool keeps_all_on_tiles(const graph::PlanOptions& plan, const tiles::Target& target);

bool has_backward_pass(const traces::Report& report);

}  // namespace tilesim::sim
