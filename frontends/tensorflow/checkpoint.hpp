#pragma once

#include <map>
#include <string>

namespace tilesim::frontends {

/// The keys and values of a checkpoint's .index file, which is a LevelDB table.
std::map<std::string, std::string> read_checkpoint_index(const std::string& path);

}  // namespace tilesim::frontends
