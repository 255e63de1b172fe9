#pragma once

#include "frontends/import/node_call.hpp"

// Slices, pads and lookups as the frameworks share them.
namespace tilesim::frontends {

/// Python's x[begin:end:step] along one axis: negative ends count from the back, and all are clamped.
Tensor python_slice(Tensor x, Index axis, std::optional<Index> begin, std::optional<Index> end, Index step);

Tensors split_sizes(Tensor x, Index axis, const std::vector<Index>& sizes);
/// With `uneven`, the last part may be smaller.
Tensors split_evenly(Tensor x, Index axis, Index parts, bool uneven = false);
Tensor join_along(NodeCall& call, const Tensors& parts, Index axis);

/// A transpose. One between NCHW and NHWC cancels against the next that goes back.
Tensor permute_axes(NodeCall& call, Tensor x, const Dims& order);
/// With no axes, drops every one of extent 1.
Tensor squeeze_axes(Tensor x, const Dims& axes);
/// [the axes before `axis`, the rest].
Tensor flatten_at(Tensor x, Index axis);
Tensor tile(Tensor x, const Dims& repeats);

enum class PadMode { Reflect, Symmetric, Edge, Wrap };

/// Pads with the tensor's own elements.
Tensor pad_from_inside(Tensor x, const Dims& before, const Dims& after, PadMode mode);
/// Pads with the value of one input, or with zero if that is left out.
Tensor pad_with_input(NodeCall& call, Tensor x, const Dims& before, const Dims& after, int value_input);

/// 0, 1, ... along one axis of a tensor of this shape, and extent 1 along the others.
Tensor positions_along(graph::Graph& graph, const Dims& shape, Index axis);

/// The slices of x that the second input names. Ids that are known and evenly spaced make a view.
Tensor gather_input(NodeCall& call, Tensor x, Index axis, bool wrap_negative);
/// y[i, j] = x[ids[i, j], j], for axis 0.
Tensor gather_elements(Tensor x, Tensor ids, Index axis);
/// The last axis of `ids` indexes the axes of x after the first `batch_rank`.
Tensor gather_nd(Tensor x, Tensor ids, Index batch_rank);

/// Where those two read, among x's elements and among its slices.
Tensor element_offsets(Tensor x, Tensor ids, Index axis);
Tensor slice_offsets(Tensor x, Tensor ids, Index batch_rank);

/// Zeroes what is not within lowest <= column - row <= highest.
Tensor keep_diagonals(Tensor x, double lowest, double highest);

}  // namespace tilesim::frontends
