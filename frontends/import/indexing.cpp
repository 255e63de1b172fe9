#include "frontends/import/indexing.hpp"

#include "kernels/gather/gather.hpp"

namespace tilesim::frontends {
namespace {

constexpr Index kMostParts = 1 << 16;

Tensor padding_piece(Tensor x, int axis, Index count, PadMode mode, bool before) {
  const Index extent = x.shape()[axis];
  if (mode == PadMode::Edge)
    return broadcast_to(slice(x, axis, before ? 0 : extent - 1, 1), x.shape().with(axis, count));
  if (mode == PadMode::Wrap) return slice(x, axis, before ? extent - count : 0, count);
  const Index skipped = mode == PadMode::Reflect ? 1 : 0;
  return slice(x, axis, before ? count - 1 + skipped : extent - 1 - skipped, count, -1);
}

/// offset + id x stride, where a negative id counts from `extent`.
Tensor add_scaled_ids(Tensor offset, Tensor ids, Index extent, Index stride) {
  const Expr id = Expr::operand(0);
  const Expr wrapped = select(call(Fn::Less, id, 0), id + static_cast<double>(extent), id);
  return map("index", {ids, offset}, wrapped * static_cast<double>(stride) + Expr::operand(1));
}

void check_indexable(Tensor x, Tensor ids) {
  if (ids.dtype() != DType::Int32) refuse("ids must be integers, not {}", to_string(ids.type()));
  if (!std::in_range<std::int32_t>(x.shape().product()))
    refuse("int32 cannot index the elements of {}", to_string(x.shape()));
}

}  // namespace

Tensor python_slice(Tensor x, Index axis, std::optional<Index> begin, std::optional<Index> end, Index step) {
  if (step == 0) refuse("a slice's step cannot be 0");
  const Index extent = x.shape()[normalize_axis(axis, x.rank())];
  const Index low = step > 0 ? 0 : -1;
  const Index high = extent + low;
  const auto place = [&](std::optional<Index> bound, Index fallback) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, low, high) : fallback;
  };
  const Index first = place(begin, step > 0 ? low : high);
  const Index span = (place(end, step > 0 ? high : low) - first) * (step > 0 ? 1 : -1);
  return span <= 0 ? slice(x, axis, 0, 0) : slice(x, axis, first, ceil_div(span, std::abs(step)), step);
}

Tensors split_sizes(Tensor x, Index axis, const std::vector<Index>& sizes) {
  Tensors parts;
  Index start = 0;
  for (const Index size : sizes) {
    parts.push_back(slice(x, axis, size == 0 ? 0 : start, size));
    start += size;
  }
  if (start != x.shape()[normalize_axis(axis, x.rank())])
    refuse("parts that sum to {} do not make up axis {} of {}", start, axis, to_string(x.shape()));
  return parts;
}

Tensors split_evenly(Tensor x, Index axis, Index parts, bool uneven) {
  const Index extent = x.shape()[normalize_axis(axis, x.rank())];
  if (parts < 1 || parts > kMostParts || (!uneven && extent % parts != 0))
    refuse("cannot split axis {} of {} into {} equal parts", axis, to_string(x.shape()), parts);
  std::vector<Index> sizes(parts, ceil_div(extent, parts));
  sizes.back() = extent - (parts - 1) * sizes.front();
  return split_sizes(x, axis, sizes);
}

Tensor join_along(NodeCall& call, const Tensors& parts, Index axis) {
  Tensors filled;
  for (const Tensor& part : parts) {
    if (part.shape().product() > 0) filled.push_back(part);
  }
  if (filled.empty()) return concat(parts, axis);
  if (!call.lies_channels_last(filled.front())) return concat(filled, axis);
  const int along = normalize_axis(axis, filled.front().rank());
  for (Tensor& part : filled) part = call.channels_last(part);
  return call.channels_first(concat(filled, along == 1 ? -1 : std::max(along - 1, 0)));
}

Tensor permute_axes(NodeCall& call, Tensor x, const Dims& order) {
  if (x.rank() == 4 && order == Dims{0, 3, 1, 2}) return call.channels_first(x);
  return x.rank() == 4 && order == Dims{0, 2, 3, 1} ? call.channels_last(x) : transpose(x, order);
}

Tensor squeeze_axes(Tensor x, const Dims& axes) {
  Dims dropped;
  for (const Index axis : axes) dropped.push_back(normalize_axis(axis, x.rank()));
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Index extent = x.shape()[axis];
    if (dropped.contains(axis) && extent != 1) refuse("axis {} of {} is not 1", axis, to_string(x.shape()));
    if (axes.empty() ? extent != 1 : !dropped.contains(axis)) shape.push_back(extent);
  }
  return reshape(x, shape);
}

Tensor flatten_at(Tensor x, Index axis) {
  const int cut = axis == x.rank() ? x.rank() : normalize_axis(axis, x.rank());
  return reshape(x, {x.shape().sub(0, cut).product(), x.shape().sub(cut, x.rank()).product()});
}

Tensor tile(Tensor x, const Dims& repeats) {
  if (repeats.size() != x.rank()) refuse("cannot repeat {} by {}", to_string(x.shape()), to_string(repeats));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    const Dims shape = x.shape();
    x = reshape(broadcast_to(expand_dims(x, axis), shape.inserted(axis, repeats[axis])),
                shape.with(axis, checked_mul(shape[axis], repeats[axis])));
  }
  return x;
}

Tensor pad_from_inside(Tensor x, const Dims& before, const Dims& after, PadMode mode) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    Tensors parts{x};
    if (before[axis] != 0) parts.insert(parts.begin(), padding_piece(x, axis, before[axis], mode, true));
    if (after[axis] != 0) parts.push_back(padding_piece(x, axis, after[axis], mode, false));
    x = concat(parts, axis);
  }
  return x;
}

Tensor pad_with_input(NodeCall& call, Tensor x, const Dims& before, const Dims& after, int value_input) {
  if (!call.has_input(value_input)) return pad(x, before, after);
  if (call.is_known(value_input)) return pad(x, before, after, call.known_number(value_input));
  const Tensor inside = pad(fill(call.graph(), {DType::Bool, x.shape()}, 1), before, after);
  return kernels::apply(Fn::Select, {inside, pad(x, before, after), reshape(call.input(value_input), {})});
}

Tensor positions_along(graph::Graph& graph, const Dims& shape, Index axis) {
  return reshape(iota(graph, shape[axis]), Dims::filled(shape.size(), 1).with(axis, shape[axis]));
}

Tensor gather_input(NodeCall& call, Tensor x, Index axis, bool wrap_negative) {
  const int along = normalize_axis(axis, x.rank());
  const Index extent = x.shape()[along];
  const Dims ids_shape = call.input_shape(1);
  const Dims shape = x.shape().sub(0, along).joined(ids_shape).joined(x.shape().sub(along + 1, x.rank()));
  if (shape.product() == 0) return fill(call.graph(), {x.dtype(), shape}, 0);
  if (call.is_known(1) && ids_shape.product() <= kMostParts) {
    std::vector<Index> ids = call.known_list(1);
    for (Index& id : ids) {
      if (id >= extent || id < (wrap_negative ? -extent : 0))
        refuse("the id {} is outside axis {} of {}", id, along, to_string(x.shape()));
      if (id < 0) id += extent;
    }
    const Index step = ids.size() > 1 ? ids[1] - ids[0] : 1;
    if (step != 0 &&
        std::ranges::adjacent_find(ids, [&](Index a, Index b) { return b - a != step; }) == ids.end())
      return reshape(slice(x, along, ids[0], std::ssize(ids), step), shape);
  }
  return gather(x, call.input(1), along, wrap_negative);
}

Tensor element_offsets(Tensor x, Tensor ids, Index axis) {
  check_indexable(x, ids);
  const int along = normalize_axis(axis, x.rank());
  if (ids.rank() != x.rank() ||
      !std::ranges::equal(ids.shape().erased(along), x.shape().erased(along), std::less_equal<>())) {
    refuse("the ids {} do not fit {}", to_string(ids.shape()), to_string(x.shape()));
  }
  const Dims strides = x.shape().strides();
  Tensor offset = x.graph->scalar(0, DType::Int32);
  for (int at = 0; at < x.rank(); ++at) {
    const Tensor position = at == along ? ids : positions_along(*x.graph, ids.shape(), at);
    offset = add_scaled_ids(offset, position, x.shape()[at], strides[at]);
  }
  return offset;
}

Tensor gather_elements(Tensor x, Tensor ids, Index axis) {
  return gather(reshape(x, {x.shape().product()}), element_offsets(x, ids, axis));
}

Tensor slice_offsets(Tensor x, Tensor ids, Index batch_rank) {
  check_indexable(x, ids);
  if (batch_rank < 0 || batch_rank >= ids.rank() || ids.shape().back() < 1 ||
      ids.shape().back() > x.rank() - batch_rank ||
      !std::equal(ids.shape().begin(), ids.shape().begin() + batch_rank, x.shape().begin())) {
    refuse("the ids {} do not fit {}", to_string(ids.shape()), to_string(x.shape()));
  }
  const Dims indexed = x.shape().sub(0, static_cast<int>(batch_rank + ids.shape().back()));
  const Dims strides = indexed.strides();
  Tensor offset = x.graph->scalar(0, DType::Int32);
  for (int at = 0; at < indexed.size(); ++at) {
    const Tensor position = at < batch_rank
                                ? positions_along(*x.graph, ids.shape().sub(0, ids.rank() - 1), at)
                                : squeeze(slice(ids, -1, at - batch_rank, 1), -1);
    offset = add_scaled_ids(offset, position, indexed[at], strides[at]);
  }
  return offset;
}

Tensor gather_nd(Tensor x, Tensor ids, Index batch_rank) {
  const Tensor offsets = slice_offsets(x, ids, batch_rank);
  const auto indexed = static_cast<int>(batch_rank + ids.shape().back());
  return gather(reshape(x, x.shape().sub(indexed, x.rank()).inserted(0, x.shape().sub(0, indexed).product())),
                offsets);
}

Tensor keep_diagonals(Tensor x, double lowest, double highest) {
  if (x.rank() < 2) refuse("the shape {} is not of matrices", to_string(x.shape()));
  const Expr diagonal = Expr::operand(1) - Expr::operand(2);
  const Expr kept =
      call(Fn::And, call(Fn::GreaterEqual, diagonal, lowest), call(Fn::LessEqual, diagonal, highest));
  return map("band",
             {x, positions_along(*x.graph, x.shape(), x.rank() - 1),
              positions_along(*x.graph, x.shape(), x.rank() - 2)},
             select(kept, Expr::operand(0), 0));
}

}  // namespace tilesim::frontends
