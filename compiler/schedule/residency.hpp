#pragma once

#include "compiler/schedule/probe.hpp"

namespace tilesim::compiler {

/// Every buffer returns to main memory.
Residency nothing_resident(const TaskGraph& graph);

/// Whether a buffer may stay in the TCM until this use of it, room permitting.
bool can_keep(const Problem& problem, const std::vector<int>& forms, int buffer, std::size_t use);

/// Keeps the buffers whose next use is nearest, then pins weights in what is left. A task that can be cut
/// into strips is left `working_share` of the TCM for them; any other, all that it needs.
Residency choose_residency(const Problem& problem, Prober& prober, const std::vector<int>& forms,
                           double working_share);

/// For each task, the bytes of the buffers that are held while it runs, and of those among them that were not
/// held at the task before.
struct Occupancy {
  std::vector<Bytes> held;
  std::vector<Bytes> arriving;
};

Occupancy measure_occupancy(const Problem& problem, const std::vector<int>& forms,
                            const Residency& residency);

}  // namespace tilesim::compiler
