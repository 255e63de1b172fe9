#include "kernels/gather/gather.hpp"

#include <set>

#include "kernels/core/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/gather/slices.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

constexpr Index kMostTableParts = 1024;

/// Takes a table and a vector of ids. Each part of the table is asked for every id, and the answers are
/// added.
class Embedding : public Op {
 public:
  explicit Embedding(Index parts) : parts_(parts) {}

  std::string name() const override { return "embedding"; }
  Types infer(const Types& inputs) const override {
    return {{inputs[0].dtype, {inputs[1].shape[0], inputs[0].shape[1]}}};
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    return Tensors{gather(inputs[0], inputs[1])};
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    Tensor sum;
    for (const TablePart& part : parts_of(inputs[0])) {
      const Tensor found = lookup_rows(slice(inputs[0], 0, part.first_row, part.rows), inputs[1], part);
      sum = sum ? sum + found : found;
    }
    return Tensors{sum};
  }

  Tensors gradient(const Backward& backward) const override {
    Tensors gradients;
    for (const TablePart& part : parts_of(backward.inputs[0])) {
      gradients.push_back(scatter_add_rows(backward.output_gradients[0], backward.inputs[1], part));
    }
    return {concat(gradients, 0), Tensor{}};
  }

 private:
  std::vector<TablePart> parts_of(Tensor table) const {
    const Index rows = table.shape()[0];
    std::vector<TablePart> parts;
    for (Index part = 0; part < parts_; ++part)
      parts.push_back({part * (rows / parts_), rows / parts_, rows});
    return parts;
  }

  Index parts_;
};

Tensor as_id_vector(Tensor ids) {
  if (ids.dtype() != DType::Int32) refuse("ids must be int32, not {}", to_string(ids.type()));
  return reshape(ids, {ids.shape().product()});
}

void check_serialization(Index rows, Index factor) {
  if (factor < 1 || factor > kMostTableParts) {
    refuse("serialization_factor must lie between 1 and {}, not {}", kMostTableParts, factor);
  }
  if (rows % factor == 0) return;
  Index below = factor;
  while (rows % below != 0) --below;
  Index above = factor;
  while (above <= kMostTableParts && rows % above != 0) ++above;
  refuse("serialization_factor {} does not divide the table's {} rows; use {}{}, or pad the table to {} rows",
         factor, rows, below, above <= kMostTableParts ? fmt::format(" or {}", above) : "",
         round_up(rows, factor));
}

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

const RegisterLayer kEmbeddingLayer({
    .name = "embedding",
    .summary = "A row of the weight `embeddings` for each int32 id.",
    .parameters = {{"input_dim", "", "the table's rows"},
                   {"output_dim", "", "the table's columns"},
                   {"serialization_factor", "1",
                    "look up this many parts of the table, one after the other"}},
    .build =
        [](const LayerCall& layer) {
          constexpr double kKerasLimit = 0.05;
          const Tensor table = layer.weight(
              "embeddings", {layer.dtype, {layer.positive("input_dim"), layer.positive("output_dim")}},
              {Initializer::Kind::Uniform, -kKerasLimit, kKerasLimit});
          return Tensors{embedding(table, layer.input(), layer.positive("serialization_factor"))};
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

Tensor embedding(Tensor table, Tensor ids, Index serialization_factor) {
  if (table.rank() != 2 || table.shape()[0] == 0) {
    refuse("a table must have rows and columns, not {}", to_string(table.type()));
  }
  check_serialization(table.shape()[0], serialization_factor);
  limit_indices(ids, table.shape()[0]);
  return reshape(emit<Embedding>({table, as_id_vector(ids)}, serialization_factor),
                 ids.shape().joined({table.shape()[1]}));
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
