#include "kernels/gather/gather.hpp"

#include <set>

#include "graph/layer.hpp"
#include "graph/op.hpp"
#include "kernels/gather/slices.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

const RegisterLayer kGatherLayer({
    .name = "gather",
    .summary = "The slices of the first input that the int32 ids in the second name.",
    .least_inputs = 2,
    .most_inputs = 2,
    .parameters = {{"axis", "0", "the axis that the ids index"}},
    .build =
        [](const LayerCall& layer) {
          return Tensors{gather(layer.input(0), layer.input(1), layer.integer("axis"))};
        },
});

}  // namespace

Tensor gather(Tensor x, Tensor ids, Index axis, bool wrap_negative) {
  const int position = normalize_axis(axis, x.rank());
  const Index rows = x.shape()[position];
  if (rows == 0) refuse("axis {} of {} has no element to gather", position, to_string(x.type()));
  const Dims rest = x.shape().erased(position);
  const Dims axis_first = Dims::iota(x.rank()).erased(position).inserted(0, position);
  const Tensor table = reshape(transpose(x, axis_first), {rows, rest.product()});
  if (!wrap_negative) limit_indices(ids, rows);
  const Tensor found = lookup_rows(table, as_id_vector(ids), {0, rows, rows, wrap_negative});
  const Tensor restored =
      transpose(reshape(found, rest.inserted(0, found.shape()[0])), inverse_permutation(axis_first));
  return reshape(restored, rest.sub(0, position).joined(ids.shape()).joined(rest.sub(position, rest.size())));
}

Tensor as_id_vector(Tensor ids) {
  if (ids.dtype() != DType::Int32) refuse("ids must be int32, not {}", to_string(ids.type()));
  return reshape(ids, {ids.shape().product()});
}

void limit_indices(Tensor ids, Index limit) {
  Graph& graph = *ids.graph;
  std::set<TensorId> shown{ids.id};
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!node->op->is_view() || !shown.contains(node->outputs.front())) continue;
    shown.insert(node->inputs.begin(), node->inputs.end());
  }
  for (const TensorId id : shown) {
    TensorInfo& info = graph.info(id);
    if (info.role != Role::Input || info.type.dtype != DType::Int32) continue;
    info.index_limit = info.index_limit == 0 ? limit : std::min(info.index_limit, limit);
  }
}

}  // namespace tilesim::kernels
