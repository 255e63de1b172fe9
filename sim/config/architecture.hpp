#pragma once

#include <string>

#include "base/yaml/key_table.hpp"
#include "base/yaml/settings.hpp"
#include "tiles/target.hpp"

namespace tilesim::sim {

inline constexpr const char* kDefaultPreset = "ipu-mk2";

/// Reads a preset or a file, those that it extends, and the `arch.` settings.
tiles::Target load_target(const std::string& name_or_path, const Settings& settings = {});

/// Every key of an architecture file, bound to `target`.
KeyTable architecture_keys(tiles::Target& target);

}  // namespace tilesim::sim
