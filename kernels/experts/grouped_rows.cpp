#include "kernels/experts/grouped_rows.hpp"

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/gather/slices.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

class GroupedRows : public Op {
 public:
  GroupedRows(bool adds, Index rows) : adds_(adds), rows_(rows) {}

  std::string name() const override { return adds_ ? "add_rows" : "take_rows"; }
  void describe(Fingerprint& print) const override { print.add(rows_); }

  Types infer(const Types& inputs) const override {
    return {{inputs[0].dtype, inputs[0].shape.with(1, adds_ ? rows_ : inputs[1].shape[1])}};
  }

  Tensors gradient(const Backward& backward) const override {
    return {emit<GroupedRows>({backward.output_gradients[0], backward.inputs[1]}, !adds_, rows_), Tensor{}};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    const OperandMap rows{{0}, {}, {1}};
    IterationSpace space{{{inputs[0].shape[0]}, {inputs[0].shape[2]}}, {rows, {{0}, {}}}, {rows}};
    if (adds_) return space;
    space.axes.push_back({inputs[1].shape[1]});
    space.inputs[1][1] = space.outputs[0][1] = {2};
    return space;
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    const Index groups = inputs[0].shape()[0];
    const Index columns = inputs[0].shape()[2];
    Tensor ids = inputs[1];
    if (groups > 1) {
      const Expr id = Expr::operand(0);
      ids = map("row_numbers", {ids, reshape(iota(*ids.graph, groups), {groups, 1})},
                select(call(Fn::Less, id, 0), -1, id + Expr::operand(1) * static_cast<double>(rows_)));
    }
    const TablePart all{0, groups * rows_, groups * rows_};
    const Tensor rows = reshape(inputs[0], {-1, columns});
    const Tensor result =
        adds_ ? scatter_add_rows(rows, as_id_vector(ids), all) : lookup_rows(rows, as_id_vector(ids), all);
    return Tensors{reshape(result, {groups, -1, columns})};
  }

 private:
  bool adds_;
  Index rows_;
};

}  // namespace

Tensor take_rows_by_group(Tensor tables, Tensor ids) {
  return emit<GroupedRows>({tables, ids}, false, tables.shape()[1]);
}

Tensor add_rows_by_group(Tensor updates, Tensor ids, Index rows) {
  return emit<GroupedRows>({updates, ids}, true, rows);
}

}  // namespace tilesim::kernels
