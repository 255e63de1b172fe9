#pragma once

#include "graph/graph.hpp"

// Lookups in a stack of tables. Chips can share them by table, and no row then crosses a link.
namespace tilesim::kernels {

/// For tables of [groups, rows, columns] and ids of [groups, n]: [groups, n, columns]. An id of -1 gives
/// zeros.
Tensor take_rows_by_group(Tensor tables, Tensor ids);

/// The gradient of that: adds each of [groups, n, columns] to the row that its id names.
Tensor add_rows_by_group(Tensor updates, Tensor ids, Index rows);

}  // namespace tilesim::kernels
