#pragma once

#include "graph/graph.hpp"
#include "kernels/gather/codelets.hpp"

namespace tilesim::kernels {

/// Refuses ids that are not int32.
Tensor as_id_vector(Tensor ids);

/// For [part.rows, columns] of a table and [n] ids, [n, columns]. An id outside the part gives zeros.
Tensor lookup_rows(Tensor rows, Tensor ids, const TablePart& part);

/// The gradient of that: [part.rows, columns].
Tensor scatter_add_rows(Tensor updates, Tensor ids, const TablePart& part);

}  // namespace tilesim::kernels
