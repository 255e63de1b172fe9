// Where several products of a batch have one matrix in common, as the query heads of a group have their keys,
// frameworks repeat that matrix. The products become rows of one, and the repeats are never copied.
#include "graph/rule.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// A tensor that shows each element of one axis of `source` several times in a row.
struct Repeats {
  Tensor source;
  std::vector<Node> views;  ///< After the broadcast.
  int axis = 0;
  Index count = 1;
};

std::optional<Repeats> find_repeats(const Match& match, Tensor tensor) {
  Graph& graph = match.graph();
  Repeats found;
  Node node = match.producer(tensor);
  for (; node.op && transpose_order(*node.op) != nullptr; node = match.producer(graph.tensor(node.inputs[0])))
    found.views.insert(found.views.begin(), node);
  if (node.op && node.op->is_view() && node.op->name() == "reshape") {
    found.views.insert(found.views.begin(), node);
    node = match.producer(graph.tensor(node.inputs[0]));
  }
  if (!node.op || !node.op->is_view() || node.op->name() != "broadcast") return std::nullopt;
  found.source = graph.tensor(node.inputs[0]);
  const Dims& wide = graph.info(node.outputs[0]).type.shape;
  const Dims axes = broadcast_axes(found.source.shape(), wide);
  if (axes.size() != 1 || found.source.rank() != wide.size()) return std::nullopt;
  found.axis = static_cast<int>(axes[0]);
  found.count = wide[found.axis];
  for (const Node& view : found.views) {
    if (const Dims* order = transpose_order(*view.op)) {
      found.axis = static_cast<int>(inverse_permutation(*order)[found.axis]);
    } else if (found.axis == 0 ||
               graph.info(view.outputs[0]).type.shape !=
                   wide.erased(found.axis).with(found.axis - 1, wide[found.axis - 1] * found.count)) {
      return std::nullopt;
    } else {
      --found.axis;
    }
  }
  return found.axis == tensor.rank() - 3 ? std::optional(found) : std::nullopt;
}

Tensors multiply_once(const Match& match) {
  const Repeats repeats = *find_repeats(match, match["b"]);
  Tensor b = repeats.source;
  for (const Node& view : repeats.views) {
    const Dims* order = transpose_order(*view.op);
    const Dims& wide = match.graph().info(view.inputs[0]).type.shape;
    b = order != nullptr ? transpose(b, *order) : squeeze(b, broadcast_axes(b.shape(), wide)[0]);
  }
  const Dims& a = match["a"].shape();
  const Dims rows = a.with(repeats.axis, a[repeats.axis] / repeats.count)
                        .with(repeats.axis + 1, a[repeats.axis + 1] * repeats.count);
  return {reshape(matmul(reshape(match["a"], rows), b), match["y"].shape())};
}

DEF_OPT(
    share_repeated_operand, Recognise, kLate, op_named("matmul", {"a", "b"}).as("y"),
    [](const Match& match) { return find_repeats(match, match["b"]).has_value(); }, multiply_once);

}  // namespace
}  // namespace tilesim::kernels
