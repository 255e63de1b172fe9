#pragma once

#include <string>

#include "base/yaml/key_table.hpp"
#include "base/yaml/settings.hpp"
#include "tiles/target.hpp"

namespace tilesim::sim {

inline constexpr const char* kDefaultPreset = "ipu-mk2";

/// Reads a preset or a file, those that it extends, and the `arch.` settings.
tiles::Target load_target(const std::string& name_or_path, const Settings& settings = {});

/// The target with the values of `arch.` settings. Refuses one out of range.
tiles::Target with_settings(tiles::Target target, const Settings& settings);

/// Every key of an architecture file, bound to `target`.
KeyTable architecture_keys(tiles::Target& target);

inline constexpr std::string_view kModeSection = "tiles.matrix.mode";
/// A key for each field of each matrix mode that the target has now: "tiles.matrix.mode.int8_int32.block_in".
void add_mode_keys(KeyTable& keys, tiles::Target& target);
/// Both kinds, to look a key up by its name.
KeyTable settable_keys(tiles::Target& target);

}  // namespace tilesim::sim
