#include "kernels/gather/slices.hpp"

#include "graph/outline.hpp"
#include "kernels/gather/plan.hpp"
#include "kernels/reduce/codelet.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

using memory::AxisCuts;

/// The mappings of one turn. Each tile has one cut of the rows, one of the columns and one of the ids.
struct SliceMappings {
  SliceMappings(const SliceProblem& problem, const SlicePlan& plan, const tiles::TileSpec& tile, int first)
      : first_tile(first),
        columns(memory::cut_evenly(problem.columns, plan.columns, 1, vector_lanes(tile, problem.dtype))),
        rows(memory::cut_evenly(problem.part.rows, plan.rows, static_cast<int>(columns.size()))),
        ids(memory::cut_evenly(problem.ids, plan.ids, static_cast<int>(columns.size() * rows.size()))) {}

  /// Has these axes, and a copy for each cut of the `others`.
  Mapping over(const std::vector<AxisCuts>& axes, const std::vector<AxisCuts>& others = {}) const {
    Dims shape;
    for (const AxisCuts& cuts : axes) shape.push_back(cuts.back().end);
    std::vector<int> copies{0};
    for (const AxisCuts& cuts : others) {
      std::vector<int> offsets;
      for (const memory::Cut& cut : cuts) offsets.push_back(cut.tile);
      copies = memory::combine_offsets(copies, offsets);
    }
    return {Grid(shape, axes, copies), first_tile};
  }

  int first_tile;
  AxisCuts columns;
  AxisCuts rows;
  AxisCuts ids;
};

/// What a lookup and its gradient share. The ids are the second input.
class SliceOp : public Op {
 public:
  explicit SliceOp(TablePart part) : part_(std::move(part)) {}

  void describe(Fingerprint& print) const override {
    print.add(part_.first_row, part_.rows, part_.table_rows, part_.wrap_negative, part_.moved);
  }

  /// The parts of a serialised table call one function.
  Values lower(const Lowering& lowering) const override {
    return {outlined(lowering.builder, [&] { return lower_body(lowering); })};
  }

 protected:
  virtual Value lower_body(const Lowering& lowering) const = 0;

  const TablePart& rows() const { return part_; }

  SliceProblem problem(const TensorType& rows, Index ids) const {
    return {part_, rows.shape[1], ids, rows.dtype};
  }

  static const SlicePlan& plan_of(const Lowering& lowering) {
    return *static_cast<const SlicePlan*>(lowering.variant->plan.get());
  }

  /// Calls work(mappings, the turn's interval of the ids) for each turn. All turns use the same tiles.
  template <typename Work>
  void for_each_turn(const Lowering& lowering, Work work) const {
    const SlicePlan& plan = plan_of(lowering);
    const tiles::TileSpec& tile = lowering.builder.target().tiles;
    std::optional<int> first_tile;
    for (const memory::Cut& turn : memory::cut_evenly(lowering.inputs[1].shape()[0], plan.turns, 0)) {
      const SliceProblem turn_problem = problem(lowering.inputs[0].type(), turn.size());
      if (!first_tile) {
        const SliceMappings unlaid(turn_problem, plan, tile, 0);
        first_tile =
            lowering.builder.lay(unlaid.over({unlaid.ids, unlaid.rows, unlaid.columns}).grid).first_tile;
      }
      work(SliceMappings(turn_problem, plan, tile, *first_tile), turn);
    }
  }

  /// Adds up the first axis of a [parts, rows, columns] variable.
  Value sum_parts(ProgramBuilder& builder, VariableId parts, DType dtype) const {
    Value sum = builder.value_of(parts);
    if (sum.shape()[0] > 1 || sum.dtype() != dtype) {
      const Expr x = Expr::operand(0);
      sum = lower_reduce(builder, name(), {sum}, {Reduction::Sum, {0}, {x}, {{x, dtype}}})[0];
    }
    return builder.reshape(sum, sum.shape().erased(0));
  }

 private:
  TablePart part_;
};

class ScatterAdd : public SliceOp {
 public:
  using SliceOp::SliceOp;

  std::string name() const override { return "scatter_add"; }
  Types infer(const Types& inputs) const override {
    return {{inputs[0].dtype, {rows().rows, inputs[0].shape[1]}}};
  }
  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return inputs[0].shape.product() / ceil_div(rows().table_rows, rows().rows);
  }

  Tensors gradient(const Backward& backward) const override {
    return {lookup_rows(backward.output_gradients[0], backward.inputs[1], rows()), Tensor{}};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace{{{rows().rows}, {inputs[0].shape[1]}}, {{{}, {1}}, {IndexMap{}}}, {{{0}, {1}}}};
  }

  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    TablePart fewer = rows();
    fewer.rows = part.box.extent[0];
    fewer.moved = fewer.moved + part.origin[0];
    return std::make_shared<ScatterAdd>(fewer);
  }

  std::vector<Variant> variants(const Planning& planning) const override {
    return plan_scatter_add(problem(planning.inputs[0], planning.inputs[1].shape[0]), planning.target);
  }

  Value lower_body(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const DType dtype = lowering.outputs[0].dtype;
    const bool is_direct = plan_of(lowering).ids * plan_of(lowering).turns == 1;
    std::optional<VariableId> sums;
    for_each_turn(lowering, [&](const SliceMappings& cuts, const memory::Cut& turn) {
      std::vector<VariableId> sources =
          builder.gather({{lowering.inputs[0].sliced(0, turn.begin, turn.size()),
                           cuts.over({cuts.ids, cuts.columns}, {cuts.rows})},
                          {lowering.inputs[1].sliced(0, turn.begin, turn.size()),
                           cuts.over({cuts.ids}, {cuts.rows, cuts.columns})}});
      if (sums) {
        sources.push_back(*sums);
      } else {
        sums = builder.add_variable(name(), is_direct ? dtype : DType::Float32,
                                    cuts.over({one_element_each(cuts.ids), cuts.rows, cuts.columns}),
                                    is_direct ? Category::Activations : Category::Temporaries);
      }
      builder.compute(scatter_add_codelet(rows()), sources, {*sums});
    });
    return sum_parts(builder, *sums, dtype);
  }
};

class Lookup : public SliceOp {
 public:
  using SliceOp::SliceOp;

  std::string name() const override { return "lookup"; }
  Types infer(const Types& inputs) const override {
    return {{inputs[0].dtype, {inputs[1].shape[0], inputs[0].shape[1]}}};
  }

  Tensors gradient(const Backward& backward) const override {
    return {scatter_add_rows(backward.output_gradients[0], backward.inputs[1], rows()), Tensor{}};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace{
        {{inputs[1].shape[0]}, {inputs[0].shape[1]}}, {{{}, {1}}, {IndexMap{0}}}, {{{0}, {1}}}};
  }

  std::vector<Variant> variants(const Planning& planning) const override {
    return plan_lookup(problem(planning.inputs[0], planning.inputs[1].shape[0]), planning.target);
  }

  /// Each row of tiles offers a candidate for each id. All but one are zero, so their sum picks the right
  /// one.
  Value lower_body(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    if (pays_to_load_by_id(lowering)) return {load_by_id(lowering)};
    const DType dtype = lowering.outputs[0].dtype;
    std::optional<VariableId> table;
    Values turns;
    for_each_turn(lowering, [&](const SliceMappings& cuts, const memory::Cut& turn) {
      std::vector<Need> needs{{lowering.inputs[1].sliced(0, turn.begin, turn.size()),
                               cuts.over({cuts.ids}, {cuts.rows, cuts.columns})}};
      if (!table) needs.push_back({lowering.inputs[0], cuts.over({cuts.rows, cuts.columns}, {cuts.ids})});
      const std::vector<VariableId> sources = builder.gather(needs);
      if (!table) table = sources.back();
      const VariableId candidates = builder.add_variable(
          name(), dtype, cuts.over({one_element_each(cuts.rows), cuts.ids, cuts.columns}),
          cuts.rows.size() == 1 ? Category::Activations : Category::Temporaries);
      builder.compute(lookup_codelet(rows()), {*table, sources.front()}, {candidates});
      turns.push_back(sum_parts(builder, candidates, dtype));
    });
    return *Value::concatenate(turns, 0);
  }

 private:
  /// Whether the table lies in main memory, and its rows one by one take less of the bus than all at once.
  static bool pays_to_load_by_id(const Lowering& lowering) {
    const Piece* table = lowering.inputs[0].sole_piece();
    if (table == nullptr) return false;
    const tiles::Variable& stored = lowering.builder.variable(table->variable);
    if (stored.space != memory::Space::Main || stored.layout != memory::Layout::Flat) return false;
    const Dims& shape = table->view.shape;
    const Bytes row = bytes_of(stored.dtype, shape[1]);
    const Bytes burst = lowering.builder.target().dma.burst;
    const Bytes on_bus = table->view.strides[1] == 1 ? std::max(row, burst) : std::max(row, shape[1] * burst);
    return lowering.inputs[1].shape()[0] < shape[0] * row / on_bus;
  }

  Value load_by_id(const Lowering& lowering) const {
    ProgramBuilder& builder = lowering.builder;
    const Piece& table = *lowering.inputs[0].sole_piece();
    const TensorType& type = lowering.outputs[0];
    const VariableId ids =
        builder.copy(lowering.inputs[1], builder.spread(lowering.inputs[1].type()), Category::Temporaries);
    const Mapping mapping = builder.spread(type);
    const VariableId found = builder.add_variable(name(), type.dtype, mapping, Category::Activations);
    const Index missed = mapping.grid.largest_cell() * (rows().table_rows - rows().rows) / rows().table_rows;
    const int load = builder.add_step(
        tiles::DmaStart{
            {{found, 0, missed}},
            {{table.variable, table.view.sliced(0, 0, type.shape[0]), found, Box::whole(type.shape),
              table.shifts}},
            tiles::RowsById{ids, rows().first_row, rows().rows, rows().table_rows, rows().wrap_negative}},
        "load rows of " + builder.variable(table.variable).name);
    builder.add_step(tiles::Wait{load}, "wait for DMA");
    return builder.value_of(found);
  }
};

}  // namespace

Tensor lookup_rows(Tensor rows, Tensor ids, const TablePart& part) { return emit<Lookup>({rows, ids}, part); }

Tensor scatter_add_rows(Tensor updates, Tensor ids, const TablePart& part) {
  if (ids.shape()[0] == 0) return fill(*ids.graph, {updates.dtype(), {part.rows, updates.shape()[1]}}, 0);
  return emit<ScatterAdd>({updates, ids}, part);
}

}  // namespace tilesim::kernels
