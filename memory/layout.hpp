#pragma once

#include <cstdint>
#include <string_view>

#include "base/dims.hpp"
#include "memory/dtype.hpp"

namespace tilesim::memory {

/// The order of a cell's elements. Crouton takes a shape as (batch, height, width, depth) and stores it in 2
/// KiB chunks of 8 rows, 8, 4 or 2 columns and 32 channels, padding all but the batch.
enum class Layout : std::uint8_t { Flat, Crouton };

/// The memory that holds a variable. Shared is given last, to variables that were lowered for main memory.
enum class Space : std::uint8_t { Tcm, Main, Shared };

constexpr std::string_view name_of(Layout layout) { return layout == Layout::Flat ? "flat" : "crouton"; }
constexpr std::string_view name_of(Space space) {
  return space == Space::Tcm ? "tcm" : space == Space::Main ? "main" : "shared";
}

/// The height, width and depth of one chunk.
Dims crouton_chunk(DType dtype);

/// The bytes of a cell, padding included.
Bytes stored_bytes(Layout layout, DType dtype, const Dims& extent);

/// Where the element at `index` lies, in elements from the start of the cell.
Index stored_position(Layout layout, DType dtype, const Dims& extent, const Dims& index);

}  // namespace tilesim::memory
