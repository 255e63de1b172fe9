#pragma once

#include "frontends/import/node_call.hpp"

// Scatters and top-k as the frameworks share them.
namespace tilesim::frontends {

/// How an update meets the element that is there. Updates that replace one element give their mean.
enum class Scattering { Replace, Add, Multiply, Max, Min };

/// y[ids[i, j], j] = updates[i, j], for axis 0.
Tensor scatter_elements(Tensor x, Tensor ids, Tensor updates, Index axis, Scattering how);
/// The last axis of `ids` indexes the first axes of x.
Tensor scatter_nd(Tensor x, Tensor ids, Tensor updates, Scattering how);

/// The largest or smallest elements in order, and their positions. Of equal ones, the earlier comes first.
Tensors top_k(Tensor x, Index count, Index axis, bool largest);

}  // namespace tilesim::frontends
