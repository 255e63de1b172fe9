// Shapes, slices and lookups.
#include <limits>

#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/import/selection.hpp"
#include "frontends/tensorflow/tensorflow.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

Tensors shapes_of_inputs(NodeCall& node) {
  Tensors shapes;
  for (int position = 0; position < node.input_count(); ++position) {
    const Dims shape = node.input_shape(position);
    shapes.push_back(node.integers({shape.begin(), shape.end()}, {shape.size()}));
  }
  return shapes;
}

template <int value>
Tensor filled_like(NodeCall& node) {
  return fill(node.graph(), {node.input_dtype(0), node.input_shape(0)}, value);
}

Tensor slice_by_sizes(NodeCall& node) {
  const Tensor x = node.input(0);
  Box box{node.known_dims(1), node.known_dims(2)};
  for (int axis = 0; axis < std::min(box.rank(), x.rank()); ++axis) {
    if (box.extent[axis] == -1) box.extent[axis] = x.shape()[axis] - box.origin[axis];
  }
  return slice(x, box);
}

/// Python's subscript, in which bit i of a mask describes entry i.
Tensor strided_slice(NodeCall& node) {
  Tensor x = node.input(0);
  const Dims begins(node.known_bounds(1));
  const Dims ends(node.known_bounds(2));
  const Dims steps = node.known_dims(3);
  if (ends.size() != begins.size() || steps.size() != begins.size())
    refuse("its begin, end and strides differ in length");
  const auto marked = [&](const std::string& mask, int entry) {
    return (node.integer(mask + "_mask", 0) >> entry & 1) != 0;
  };
  node.skip("begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask");
  int axis = 0;
  for (int entry = 0; entry < begins.size(); ++entry) {
    if (marked("ellipsis", entry)) {
      axis = x.rank();
      for (int later = entry + 1; later < begins.size(); ++later) axis -= marked("new_axis", later) ? 0 : 1;
      if (axis < 0) refuse("it has more subscripts than {} has axes", to_string(x.shape()));
    } else if (marked("new_axis", entry)) {
      x = expand_dims(x, axis++);
    } else if (marked("shrink_axis", entry)) {
      const Index extent = x.shape()[normalize_axis(axis, x.rank())];
      x = squeeze(slice(x, axis, begins[entry] + (begins[entry] < 0 ? extent : 0), 1), axis);
    } else {
      x = python_slice(x, axis++, marked("begin", entry) ? std::nullopt : std::optional(begins[entry]),
                       marked("end", entry) ? std::nullopt : std::optional(ends[entry]), steps[entry]);
    }
  }
  return x;
}

Tensors split_by_sizes(NodeCall& node) {
  const Tensor x = node.input(0);
  const int axis = normalize_axis(node.known_integer(2), x.rank());
  std::vector<Index> sizes = node.known_list(1);
  if (node.integer("num_split") != std::ssize(sizes)) node.reject("num_split");
  Index rest = x.shape()[axis] - 1;
  for (const Index size : sizes) rest -= size;
  std::ranges::replace(sizes, -1, rest);
  return split_sizes(x, axis, sizes);
}

Tensors unpack(NodeCall& node) {
  const Index axis = node.integer("axis", 0);
  Tensors parts = split_evenly(node.input(0), axis, node.integer("num"));
  for (Tensor& part : parts) part = squeeze(part, axis);
  return parts;
}

struct Sides {
  Dims before;
  Dims after;
};

/// From an input of [before, after] pairs, for the axes from `first_axis` on.
Sides sides_of(NodeCall& node, int position, int rank, int first_axis, int axes) {
  const std::vector<Index> pairs = node.known_list(position);
  if (std::ssize(pairs) != 2 * Index{axes} || first_axis + axes > rank)
    refuse("input {} must have two numbers for each of {} axes", position, axes);
  Sides sides{Dims::filled(rank, 0), Dims::filled(rank, 0)};
  for (Index axis = 0; axis < axes; ++axis) {
    sides.before[first_axis + axis] = pairs[2 * axis];
    sides.after[first_axis + axis] = pairs[2 * axis + 1];
  }
  return sides;
}

Tensor pad_input(NodeCall& node) {
  const Tensor x = node.input(0);
  const auto [before, after] = sides_of(node, 1, x.rank(), 0, x.rank());
  if (node.node().op != "MirrorPad") return pad_with_input(node, x, before, after, 2);
  return pad_from_inside(x, before, after,
                         static_cast<PadMode>(node.choice("mode", {"REFLECT", "SYMMETRIC"})));
}

Dims block_shape(NodeCall& node) {
  const Dims blocks = node.known_dims(1);
  if (std::ranges::any_of(blocks, [](Index block) { return block < 1; }))
    refuse("the blocks {} are empty", to_string(blocks));
  return blocks;
}

/// The last axis of space goes first, so that the first one's block becomes the slowest part of the batch.
Tensor space_to_batch(NodeCall& node) {
  const Dims blocks = block_shape(node);
  const auto [before, after] = sides_of(node, 2, node.input(0).rank(), 1, blocks.size());
  Tensor x = pad(node.input(0), before, after);
  for (int axis = blocks.size(); axis > 0; --axis) {
    const Index block = blocks[axis - 1];
    const Dims shape = x.shape().with(axis, x.shape()[axis] / block);
    const Dims order = Dims::iota(x.rank() + 1).erased(axis + 1).inserted(0, axis + 1);
    x = reshape(transpose(reshape(x, shape.inserted(axis + 1, block)), order),
                shape.with(0, checked_mul(shape[0], block)));
  }
  return x;
}

Tensor batch_to_space(NodeCall& node) {
  const Dims blocks = block_shape(node);
  Tensor x = node.input(0);
  const auto [before, after] = sides_of(node, 2, x.rank(), 1, blocks.size());
  for (int axis = 1; axis <= blocks.size(); ++axis) {
    const Index block = blocks[axis - 1];
    const Dims shape = x.shape().with(0, x.shape()[0] / block);
    const Dims order = Dims::iota(x.rank() + 1).erased(0).inserted(axis + 1, 0);
    x = reshape(transpose(reshape(x, shape.inserted(0, block)), order),
                shape.with(axis, checked_mul(shape[axis], block)));
    x = slice(x, axis, before[axis], x.shape()[axis] - before[axis] - after[axis]);
  }
  return x;
}

Tensor gather_along_axis(NodeCall& node) {
  const Tensor x = node.input(0);
  const Index batch_rank = node.integer("batch_dims", 0);
  const Index axis = node.has_input(2) ? normalize_axis(node.known_integer(2), x.rank()) : 0;
  if (batch_rank == 0) return gather_input(node, x, axis, false);
  if (batch_rank != axis) node.reject("batch_dims");
  return gather_nd(x, expand_dims(node.input(1), -1), batch_rank);
}

Tensor reverse_axes(NodeCall& node) {
  Tensor x = node.input(0);
  for (const Index axis : node.known_dims(1)) x = reverse(x, axis);
  return x;
}

Tensor band_part(NodeCall& node) {
  const auto width = [&](int position) -> double {
    return node.known_number(position) < 0 ? std::numeric_limits<float>::max() : node.known_number(position);
  };
  return keep_diagonals(node.input(0), -width(1), width(2));
}

Tensors taken_side(NodeCall& node) {
  Tensors sides(2);
  sides[node.known_number(1) != 0 ? 1 : 0] = node.input(0);
  return sides;
}

template <Scattering how>
Tensor scatter_into(NodeCall& node) {
  return scatter_nd(node.input(0), node.input(1), node.input(2), how);
}

Tensor unchanged(NodeCall& node) {
  const std::optional<StoredTensor>& promised = node.attribute("shape").tensor;
  const auto agrees = [](Index stated, Index extent) { return stated < 0 || stated == extent; };
  if (promised && promised->rank == StoredTensor::Rank::Known &&
      !std::ranges::equal(promised->extents, node.input_shape(0), agrees))
    refuse("the shape {} is not the one that it ensures", to_string(node.input_shape(0)));
  return node.input(0);
}

}  // namespace

void add_tensorflow_arrays(Dialect& ops) {
  constexpr auto kOnShapes = OpRule::Depends::OnShapes;
  ops.add("Shape ShapeN VariableShape", shapes_of_inputs, kOnShapes);
  ops.add(
      "Size", [](NodeCall& node) { return node.integers({node.input_shape(0).product()}, {}); }, kOnShapes);
  ops.add(
      "Rank", [](NodeCall& node) { return node.integers({node.input_shape(0).size()}, {}); }, kOnShapes);
  ops.add("ZerosLike", filled_like<0>, kOnShapes);
  ops.add("OnesLike", filled_like<1>, kOnShapes);
  ops.add("Fill", [](NodeCall& node) { return filled(node, 1, node.known_dims(0)); });
  ops.add("Range", [](NodeCall& node) { return range_of_inputs(node, true); });
  ops.add("Switch", taken_side);
  ops.add("TopKV2", [](NodeCall& node) {
    node.skip("sorted");  // In order is one of the orders that are allowed.
    return top_k(node.input(0), node.known_integer(1), -1, true);
  });
  ops.add("ScatterNd", [](NodeCall& node) {
    return scatter_nd(fill(node.graph(), {node.input_dtype(1), node.known_dims(2)}, 0), node.input(0),
                      node.input(1), Scattering::Add);
  });
  ops.add("TensorScatterUpdate", scatter_into<Scattering::Replace>);
  ops.add("TensorScatterAdd", scatter_into<Scattering::Add>);
  ops.add("TensorScatterMax", scatter_into<Scattering::Max>);
  ops.add("TensorScatterMin", scatter_into<Scattering::Min>);
  ops.add("EnsureShape", unchanged);
  ops.add("StopGradient", [](NodeCall& node) { return stop_gradient(node.input(0)); });
  ops.add("Reshape", [](NodeCall& node) { return reshape(node.input(0), node.known_dims(1)); });
  ops.add("ExpandDims", [](NodeCall& node) { return expand_dims(node.input(0), node.known_integer(1)); });
  ops.add("Squeeze",
          [](NodeCall& node) { return squeeze_axes(node.input(0), node.dims("squeeze_dims", Dims{})); });
  ops.add("Transpose", [](NodeCall& node) {
    Dims order = node.known_dims(1);
    for (Index& axis : order) axis = normalize_axis(axis, order.size());
    return permute_axes(node, node.input(0), order);
  });
  ops.add("BroadcastTo", [](NodeCall& node) { return broadcast_to(node.input(0), node.known_dims(1)); });
  ops.add("Tile", [](NodeCall& node) { return tile(node.input(0), node.known_dims(1)); });
  ops.add("Concat", [](NodeCall& node) { return join_along(node, node.inputs(1), node.known_integer(0)); });
  ops.add("ConcatV2", [](NodeCall& node) {
    return join_along(node, node.inputs(0, 1), node.known_integer(node.input_count() - 1));
  });
  ops.add("Pack", [](NodeCall& node) { return stack(node.inputs(), node.integer("axis", 0)); });
  ops.add("Unpack", unpack);
  ops.add("Split", [](NodeCall& node) {
    return split_evenly(node.input(1), node.known_integer(0), node.integer("num_split"));
  });
  ops.add("SplitV", split_by_sizes);
  ops.add("Slice", slice_by_sizes);
  ops.add("StridedSlice", strided_slice);
  ops.add("ReverseV2", reverse_axes);
  ops.add("Pad PadV2 MirrorPad", pad_input);
  ops.add("SpaceToBatchND", space_to_batch);
  ops.add("BatchToSpaceND", batch_to_space);
  ops.add("Gather GatherV2 ResourceGather", gather_along_axis);
  ops.add("GatherNd", [](NodeCall& node) { return gather_nd(node.input(0), node.input(1), 0); });
  ops.add("MatrixBandPart", band_part);
  ops.add("OneHot", [](NodeCall& node) {
    return one_hot(node.input(0), node.known_integer(1), node.input_dtype(2), node.integer("axis", -1),
                   node.known_number(2), node.known_number(3));
  });
}

}  // namespace tilesim::frontends
