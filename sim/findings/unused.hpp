#pragma once

#include "base/yaml/settings.hpp"
#include "compiler/executable.hpp"

namespace tilesim::sim {

/// Notes on the matrix units and the chips that the program leaves idle.
std::vector<std::string> notes_on_idle_parts(const compiler::Executable& executable, int chips);

/// Notes on the settings that change a part which the run does not use.
std::vector<std::string> notes_on_idle_keys(const Settings& settings, const traces::Report& report);

}  // namespace tilesim::sim
