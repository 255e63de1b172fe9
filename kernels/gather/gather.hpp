#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

/// NumPy's take: the int32 ids' shape replaces `axis` of x. With `wrap_negative`, -1 is the last element.
/// Without it, an input that the ids show may only be fed ids in range. Any other id gives zeros.
Tensor gather(Tensor x, Tensor ids, Index axis = 0, bool wrap_negative = false);

/// Rows of a [rows, columns] table, looked up in `serialization_factor` parts of it, one after the other.
Tensor embedding(Tensor table, Tensor ids, Index serialization_factor = 1);

/// x times the transposed table of an earlier embedding(), in that lookup's parts. The table then lies in
/// this product's layout.
Tensor tied_product(Tensor x, Tensor table);

/// Notes that the inputs which `ids` shows, directly or through views, hold ids in [0, limit).
void limit_indices(Tensor ids, Index limit);

}  // namespace tilesim::kernels
