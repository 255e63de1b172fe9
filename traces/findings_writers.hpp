#pragma once

#include "traces/json.hpp"
#include "traces/report.hpp"

namespace tilesim::traces {

/// The word as a shell reads it back.
std::string shell_word(std::string_view word);

/// "--set a=1 --set b=2".
std::string flags_text(const Flags& flags);

/// Adds energy, area, the limits and the remedies to the keys of report.json.
void add_findings(const Report& report, Json& object);

/// One line of the summary.
std::string estimates_text(const Report& report);
std::string limits_text(const Report& report);
std::string remedies_text(const Report& report);

}  // namespace tilesim::traces
