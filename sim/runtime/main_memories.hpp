#pragma once

#include "sim/runtime/main_memory.hpp"
#include "tiles/target.hpp"

namespace tilesim::sim {

/// One chip's main memory: the user's own target if there is one. `stored` is 0 when values are off.
MainMemoryTarget make_main_memory(int chip, const tiles::Target& target, Bytes stored);

/// Whether that is tilesim's own, which answers alike whenever it is asked alike.
bool main_memory_is_steady();

}  // namespace tilesim::sim
