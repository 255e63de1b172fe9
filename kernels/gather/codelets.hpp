#pragma once

#include "tiles/codelet.hpp"
#include "tiles/loop_index.hpp"

namespace tilesim::kernels {

/// Which rows of a table an op works on.
struct TablePart {
  Index first_row = 0;
  Index rows = 0;
  Index table_rows = 0;
  bool wrap_negative = false;
  tiles::LoopIndex moved;  ///< Added to first_row, for a part of a scatter.
};

/// Takes a cell of the part and some ids. Writes a row for each id: the table's, or zeros if it is not here.
tiles::CodeletPtr lookup_codelet(const TablePart& part);

/// Takes a row for each id, the ids, and optionally its output's earlier value. Adds the rows into a cell of
/// [1, rows, columns].
tiles::CodeletPtr scatter_add_codelet(const TablePart& part);

}  // namespace tilesim::kernels
