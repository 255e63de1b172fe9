#pragma once

#include <map>
#include <string_view>

namespace tilesim::traces {

/// The files of assets/ and the chart library, by name. cmake/Embed.cmake writes the definition.
const std::map<std::string_view, std::string_view>& embedded_assets();

}  // namespace tilesim::traces
