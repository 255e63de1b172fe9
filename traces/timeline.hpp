#pragma once

#include "traces/report.hpp"

namespace tilesim::traces {

/// Whether the chip spends the event waiting for another stage of its pipeline.
bool is_bubble(const Report& report, const Event& event);

/// Sums up neighbouring events until the timeline has at most `most`, and says whether it got there. Each
/// chip keeps its cycles by layer, phase and activity, and its bubbles; their order within a window of time
/// is lost.
bool summarise_timeline(Report& report, std::size_t most);

}  // namespace tilesim::traces
