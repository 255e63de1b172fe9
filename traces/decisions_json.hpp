#pragma once

#include "traces/json.hpp"
#include "traces/report.hpp"

namespace tilesim::traces {

/// The `decisions` of report.json.
Json decisions_object(const Report& report);

}  // namespace tilesim::traces
