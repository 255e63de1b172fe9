#include "graph/layer.hpp"
#include "graph/program_builder.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/gather/slices.hpp"
#include "kernels/product/product.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

constexpr Index kMostTableParts = 1024;

/// A table as equal parts of its rows. Its users' gradients meet part by part, and are joined only here.
class SplitTable : public Op {
 public:
  /// `tied_rows` is the [rows, columns] operand of the product that also uses the table, if there is one.
  explicit SplitTable(Index parts, const std::optional<TensorType>& tied_rows = std::nullopt)
      : parts_(parts), tied_rows_(tied_rows) {}

  std::string name() const override { return "split_table"; }
  bool is_view() const override { return true; }

  Types infer(const Types& inputs) const override {
    return Types(parts_, {inputs[0].dtype, inputs[0].shape.with(0, inputs[0].shape[0] / parts_)});
  }

  Tensors gradient(const Backward& backward) const override {
    return {join_row_gradients(backward.output_gradients, backward.outputs[0])};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    IterationSpace space =
        IterationSpace::elementwise(infer(inputs)[0].shape, inputs, static_cast<int>(parts_));
    return parts_ > 1 ? space.keep_whole(0) : space;
  }
  OpPtr part(const Types& /*inputs*/, const Part& /*part*/) const override {
    return std::make_shared<SplitTable>(parts_);
  }

  Values lower(const Lowering& lowering) const override {
    const Value& table = lowering.inputs[0];
    if (tied_rows_ && lowering.builder.is_unplaced(table)) place_for_product(lowering, table);
    const Index rows = lowering.outputs[0].shape[0];
    Values parts;
    for (Index part = 0; part < parts_; ++part) parts.push_back(table.sliced(0, part * rows, rows));
    return parts;
  }

 private:
  /// The lookup runs first, but the product decides the layout: a trial lowering shows which it would choose.
  void place_for_product(const Lowering& lowering, const Value& table) const {
    ProgramBuilder trial(lowering.builder.target());
    const auto source = [&](const TensorType& type) {
      return Value(trial.add_source("", type, Category::Weights, false), type);
    };
    const Value kernel = source(lowering.outputs[0]).transposed({1, 0});
    const Variant fastest =
        plan_matrix_product(*tied_rows_, kernel.type(), {trial.target(), lowering.options}).front();
    lower_matrix_product({trial, lowering.options, lowering.inputs}, source(*tied_rows_), kernel, fastest);
    Mapping mapping = trial.variable(kernel.sole_piece()->variable).mapping;
    if (parts_ > 1) mapping.grid = mapping.grid.with_whole_axis(0, parts_);
    lowering.builder.place(lowering.builder.reshape(table, mapping.shape()), mapping);
  }

  Index parts_;
  std::optional<TensorType> tied_rows_;
};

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

Tensors build_embedding(const LayerCall& layer) {
  constexpr double kKerasLimit = 0.05;
  const Tensor table =
      layer.weight("embeddings", {layer.dtype, {layer.positive("input_dim"), layer.positive("output_dim")}},
                   {Initializer::Kind::Uniform, -kKerasLimit, kKerasLimit});
  const Index factor = layer.positive("serialization_factor");
  check_serialization(table.shape()[0], factor);
  // The generic form is one lookup of the whole table. A tied layer must know that when it is built.
  const Implementation planned =
      layer.plan != nullptr ? layer.plan->implementation : Implementation::Optimized;
  const bool generic =
      layer.graph().layers().back().implementation.value_or(planned) != Implementation::Optimized;
  return {embedding(table, layer.input(), generic ? 1 : factor)};
}

const RegisterLayer kEmbeddingLayer({
    .name = "embedding",
    .summary = "A row of the weight `embeddings` for each int32 id.",
    .parameters = {{"input_dim", "", "the table's rows"},
                   {"output_dim", "", "the table's columns"},
                   {"serialization_factor", "1",
                    "look up this many parts of the table, one after the other"}},
    .build = build_embedding,
});

}  // namespace

Tensor embedding(Tensor table, Tensor ids, Index serialization_factor) {
  if (table.rank() != 2 || table.shape()[0] == 0) {
    refuse("a table must have rows and columns, not {}", to_string(table.type()));
  }
  const Index rows = table.shape()[0];
  check_serialization(rows, serialization_factor);
  limit_indices(ids, rows);
  const Tensor vector = as_id_vector(ids);
  TablePart part{0, rows / serialization_factor, rows};
  Tensor sum;
  for (const Tensor slice : table.graph->add(std::make_shared<SplitTable>(serialization_factor), {table})) {
    const Tensor found = lookup_rows(slice, vector, part);
    sum = sum ? sum + found : found;
    part.first_row += part.rows;
  }
  return reshape(sum, ids.shape().joined({table.shape()[1]}));
}

Tensor tied_product(Tensor x, Tensor table) {
  Graph& graph = *x.graph;
  const auto split = std::find_if(graph.nodes().begin(), graph.nodes().end(), [&](const Node& node) {
    return dynamic_cast<const SplitTable*>(node.op.get()) != nullptr && node.inputs[0] == table.id;
  });
  if (split == graph.nodes().end()) return matmul(x, table, false, true);
  const Tensors parts = graph.tensors(split->outputs);
  const TensorType rows{x.dtype(), {x.shape().sub(0, x.rank() - 1).product(), x.shape().back()}};
  split->op = std::make_shared<SplitTable>(std::ssize(parts), rows);
  Tensors products;
  for (const Tensor part : parts) products.push_back(matmul(x, part, false, true));
  return products.size() == 1 ? products.front() : concat(products, -1);
}

}  // namespace tilesim::kernels
