#include <limits>

#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/import/selection.hpp"
#include "frontends/onnx/onnx.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

/// Later opsets take as an input what earlier ones take as an attribute.
std::vector<Index> list_operand(NodeCall& node, const std::string& key, int position) {
  if (node.has(key)) return node.attribute(key).integers;
  return node.has_input(position) ? node.known_bounds(position) : std::vector<Index>{};
}

Tensor shape_of(NodeCall& node) {
  const Dims shape = node.input_shape(0);
  const Tensor all = node.integers({shape.begin(), shape.end()}, {shape.size()});
  return python_slice(all, 0, node.integer("start", 0), node.integer("end", shape.size()), 1);
}

Tensor reshape_to_input(NodeCall& node) {
  const Tensor x = node.input(0);
  const bool copies_zeros = !node.flag("allowzero");
  Dims shape = node.known_dims(1);
  for (int axis = 0; axis < std::min(shape.size(), x.rank()); ++axis) {
    if (shape[axis] == 0 && copies_zeros) shape[axis] = x.shape()[axis];
  }
  return reshape(x, shape);
}

Tensor unsqueeze(NodeCall& node) {
  const Tensor x = node.input(0);
  const Dims axes(list_operand(node, "axes", 1));
  Dims shape = x.shape();
  for (const Index axis : kernels::normalize_axes(axes, x.rank() + axes.size()))
    shape = shape.inserted(axis, 1);
  return reshape(x, shape);
}

Tensor permute(NodeCall& node) {
  const Tensor x = node.input(0);
  Dims reversed = Dims::iota(x.rank());
  std::ranges::reverse(reversed);
  return permute_axes(node, x, node.dims("perm", reversed));
}

Tensor slice_by_lists(NodeCall& node) {
  Tensor x = node.input(0);
  const std::vector<Index> starts = list_operand(node, "starts", 1);
  const std::vector<Index> ends = list_operand(node, "ends", 2);
  const std::vector<Index> axes = list_operand(node, "axes", 3);
  const std::vector<Index> steps =
      node.has_input(4) ? node.known_bounds(4) : std::vector<Index>(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size() ||
      (!axes.empty() && axes.size() != starts.size()))
    refuse("its starts, ends, axes and steps differ in length");
  for (int at = 0; at < std::ssize(starts); ++at) {
    const int axis = normalize_axis(axes.empty() ? at : axes[at], x.rank());
    // Unlike Python, ONNX moves a start before the first element onto it, also when stepping back.
    x = python_slice(x, axis, std::max(starts[at], -x.shape()[axis]), ends[at], steps[at]);
  }
  return x;
}

Tensors split_input(NodeCall& node) {
  const std::vector<Index> sizes = list_operand(node, "split", 1);
  const Index axis = node.integer("axis", 0);
  if (!sizes.empty()) return split_sizes(node.input(0), axis, sizes);
  return split_evenly(node.input(0), axis, node.integer("num_outputs", std::ssize(node.node().outputs)),
                      node.version() >= 18);
}

Tensor pad_by_list(NodeCall& node) {
  Tensor x = node.input(0);
  const std::vector<Index> pads = node.has("pads") ? node.attribute("pads").integers : node.known_list(1);
  const Dims axes = node.has_input(3) ? node.known_dims(3) : Dims::iota(x.rank());
  if (std::ssize(pads) != 2 * Index{axes.size()})
    refuse("{} pads do not suit {} axes", pads.size(), axes.size());
  Dims before = Dims::filled(x.rank(), 0);
  Dims after = before;
  for (int at = 0; at < axes.size(); ++at) {
    const int axis = normalize_axis(axes[at], x.rank());
    const Index front = pads[at];
    const Index back = pads[at + axes.size()];
    before[axis] = std::max<Index>(front, 0);
    after[axis] = std::max<Index>(back, 0);
    const Index kept = checked_add(x.shape()[axis], checked_add(front - before[axis], back - after[axis]));
    x = slice(x, axis, kept < 0 ? 0 : before[axis] - front, kept);
  }
  const int mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == 0)
    return node.has("value") ? pad(x, before, after, node.number("value"))
                             : pad_with_input(node, x, before, after, 2);
  node.skip("value");
  node.skip_input(2);
  return pad_from_inside(x, before, after,
                         std::array{PadMode::Reflect, PadMode::Edge, PadMode::Wrap}[mode - 1]);
}

Tensor constant_of_shape(NodeCall& node) {
  if (!node.has("value")) return fill(node.graph(), {node.simulated(DType::Float32), node.known_dims(0)}, 0);
  const std::optional<StoredTensor>& stored = node.attribute("value").tensor;
  if (!stored) node.reject("value");
  const auto [value, too_wide] = stored->decode();
  if (too_wide || value.elements() != 1)
    refuse("its value must be one number, and if an integer within int32");
  return fill(node.graph(), {node.simulated(value.dtype), node.known_dims(0)}, value.doubles().front());
}

Tensor one_hot_of_values(NodeCall& node) {
  const auto depth = static_cast<double>(node.known_integer(1));
  const Expr id = call(Fn::Trunc, Expr::operand(0));
  const Tensor ids =
      map("index", {node.input(0)}, {{select(call(Fn::Less, id, 0), id + depth, id), DType::Int32}}).front();
  const Tensors values = split_sizes(node.input(2), 0, {1, 1});
  return kernels::apply(
      Fn::Select,
      {one_hot(ids, node.known_integer(1), DType::Bool, node.integer("axis", -1)), values[1], values[0]});
}

Scattering scattering_of(NodeCall& node) {
  return static_cast<Scattering>(node.choice("reduction", {"none", "add", "mul", "max", "min"}));
}

/// Writes a run of positions of a cache, from each sample's own first one.
Tensor scatter_run(NodeCall& node) {
  const Tensor cache = node.input(0);
  const Tensor update = node.input(1);
  const int axis = normalize_axis(node.integer("axis", -2), cache.rank());
  if (axis == 0 || update.rank() != cache.rank()) node.reject("axis");
  const Tensor first = node.has_input(2) ? reshape(node.input(2), Dims::filled(cache.rank(), 1).with(0, -1))
                                         : node.graph().scalar(0, DType::Int32);
  Expr position = Expr::operand(0) + Expr::operand(1);
  if (node.choice("mode", {"linear", "circular"}) == 1)
    position = call(Fn::FloorMod, position, static_cast<double>(cache.shape()[axis]));
  const Tensor ids = map("index", {positions_along(node.graph(), update.shape(), axis), first}, position);
  return scatter_elements(cache, broadcast_to(ids, update.shape()), update, axis, Scattering::Replace);
}

Tensors largest_or_smallest(NodeCall& node) {
  node.skip("sorted");  // In order is one of the orders that are allowed.
  return top_k(node.input(0), node.has("k") ? node.integer("k") : node.known_integer(1),
               node.integer("axis", -1), node.flag("largest", true));
}

Tensor triangle(NodeCall& node) {
  constexpr double kNoLimit = std::numeric_limits<float>::max();
  const double diagonal = node.has_input(1) ? node.known_number(1) : 0;
  return node.flag("upper", true) ? keep_diagonals(node.input(0), diagonal, kNoLimit)
                                  : keep_diagonals(node.input(0), -kNoLimit, diagonal);
}

Tensor eye_like(NodeCall& node) {
  const DType dtype = node.has("dtype") ? node.simulated(onnx_element_type(node.integer("dtype")).dtype())
                                        : node.input_dtype(0);
  const auto diagonal = static_cast<double>(node.integer("k", 0));
  return keep_diagonals(fill(node.graph(), {dtype, node.input_shape(0)}, 1), diagonal, diagonal);
}

}  // namespace

void add_onnx_shapes(Dialect& ops) {
  constexpr auto kOnShapes = OpRule::Depends::OnShapes;
  ops.add("Shape", shape_of, kOnShapes);
  ops.add(
      "Size", [](NodeCall& node) { return node.integers({node.input_shape(0).product()}, {}); }, kOnShapes);
  ops.add("EyeLike", eye_like, kOnShapes);
  ops.add("ConstantOfShape", constant_of_shape);
  ops.add("Range", [](NodeCall& node) { return range_of_inputs(node, false); });
  ops.add("Reshape", reshape_to_input);
  ops.add("Flatten", [](NodeCall& node) { return flatten_at(node.input(0), node.integer("axis", 1)); });
  ops.add("Squeeze",
          [](NodeCall& node) { return squeeze_axes(node.input(0), Dims(list_operand(node, "axes", 1))); });
  ops.add("Unsqueeze", unsqueeze);
  ops.add("Transpose", permute);
  ops.add("Concat", [](NodeCall& node) { return join_along(node, node.inputs(), node.integer("axis")); });
  ops.add("Split", split_input);
  ops.add("Slice", slice_by_lists);
  ops.add("Pad", pad_by_list);
  ops.add("Tile", [](NodeCall& node) { return tile(node.input(0), node.known_dims(1)); });
  ops.add("Expand", [](NodeCall& node) {
    return broadcast_to(node.input(0), broadcast_shapes(node.input_shape(0), node.known_dims(1)));
  });
  ops.add("Gather",
          [](NodeCall& node) { return gather_input(node, node.input(0), node.integer("axis", 0), true); });
  ops.add("GatherElements", [](NodeCall& node) {
    return gather_elements(node.input(0), node.input(1), node.integer("axis", 0));
  });
  ops.add("GatherND", [](NodeCall& node) {
    return gather_nd(node.input(0), node.input(1), node.integer("batch_dims", 0));
  });
  ops.add("Scatter ScatterElements", [](NodeCall& node) {
    const Tensors inputs{node.input(0), node.input(1), node.input(2)};
    return scatter_elements(inputs[0], inputs[1], inputs[2], node.integer("axis", 0), scattering_of(node));
  });
  ops.add("ScatterND", [](NodeCall& node) {
    const Tensors inputs{node.input(0), node.input(1), node.input(2)};
    return scatter_nd(inputs[0], inputs[1], inputs[2], scattering_of(node));
  });
  ops.add("TensorScatter", scatter_run);
  ops.add("TopK", largest_or_smallest);
  ops.add("OneHot", one_hot_of_values);
  ops.add("Trilu", triangle);
}

}  // namespace tilesim::frontends
