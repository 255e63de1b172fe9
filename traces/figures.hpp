#pragma once

#include <vector>

#include "traces/report.hpp"

// What several writers derive from a report.
namespace tilesim::traces {

/// 0 where the whole is 0, as in a step that takes no time.
template <typename Part, typename Whole>
double ratio(Part part, Whole whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

double samples_per_second(const Report& report);
/// With the time that inputs and results take on the host's link, none of it hidden.
double samples_per_second_with_host(const Report& report);
double tokens_per_second(const Report& report);
/// "1.2 k tokens/s" for a language model, else "3.4 samples/s".
std::string rate_text(const Report& report, double samples_per_second);
double share_of_peak(const Report& report);

double busy_share(const Report& report, const LinkReport& link);
/// Of all chips' time.
double bubble_share(const Report& report);
/// A member's bytes over the collective's time.
double bytes_per_second(const Report& report, const CollectiveReport& collective);

/// All zero if the report has no tiles.
TileReport fullest_tile(const Report& report);

/// The bytes at the tile's worst step that belong to no category.
Bytes gap_bytes(const TileReport& tile);

/// The variables live at the fullest tile's worst step that take most of that tile, largest first.
std::vector<const VariableReport*> largest_on_fullest_tile(const Report& report, std::size_t count);
std::vector<const VariableReport*> largest_in_main_memory(const Report& report, std::size_t count);

std::vector<const LayerReport*> slowest_layers(const Report& report, std::size_t count);

/// Empty for a step of no layer.
std::string layer_name(const Report& report, const StepReport& step);

}  // namespace tilesim::traces
