#pragma once

#include <string>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim {

/// Refuses a file that cannot be read, or is larger than `limit`.
std::string read_file(const std::string& path, Bytes limit);

/// Throws std::system_error if not all of `content` arrives, as on a full disk.
void write_file(const std::string& path, std::string_view content);

}  // namespace tilesim
