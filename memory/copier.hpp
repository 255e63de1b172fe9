#pragma once

#include <cstddef>
#include <vector>

#include "memory/host_tensor.hpp"
#include "memory/layout.hpp"
#include "memory/mapping.hpp"
#include "memory/view.hpp"

namespace tilesim::memory {

/// A tensor's bytes, wherever its cells lie.
struct Cells {
  Grid grid;
  DType dtype = DType::Float32;
  Layout layout = Layout::Flat;
  std::vector<std::byte*> bytes;  ///< For each of the grid's tiles; null where it has no cell.

  /// The host's tensor as one cell of this shape.
  static Cells of(HostTensor& tensor, const Dims& shape);
};

/// Gives each cell of the destination its part of the window.
void copy_view(const Cells& source, const View& view, const Cells& destination, const Box& window);

void fill_cells(const Cells& cells, double value);

}  // namespace tilesim::memory
