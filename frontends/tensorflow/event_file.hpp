#pragma once

#include <string_view>
#include <vector>

namespace tilesim::frontends {

/// The records of a summary writer's file. Refuses one that is cut short or fails its checksum.
std::vector<std::string_view> event_records(std::string_view content);

}  // namespace tilesim::frontends
