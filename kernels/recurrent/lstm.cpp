#include "kernels/product/product.hpp"
#include "kernels/recurrent/cell.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Saves the four gates and the earlier c. The new c takes three operations to compute again.
class LstmCell : public Cell {
 public:
  using Cell::Cell;
  std::string name() const override { return "lstm"; }
  bool reads_earlier_h() const override { return false; }
  int saved_count() const override { return 5; }

  Stepped forward(Step step) const override {
    GateWork& work = step.work;
    const Expr c = work.operand(step.states[1]);
    const Expr h = work.operand(step.states[0]);
    const Tensor recurrent = matmul(step.states[0], step.weights[0]);
    const auto gate = [&](int number, const GateFunction& function) {
      const Expr from_input = work.gate(step.z, number);
      return function.value(from_input + work.gate(recurrent, number));
    };
    const Expr input = gate(0, gating_);
    const Expr forget = gate(1, gating_);
    const Expr candidate = gate(2, activation_);
    const Expr output = gate(3, gating_);
    const Expr next_c = forget * c + input * candidate;
    std::vector<Expr> formulas{work.if_valid(output * activation_.value(next_c), h),
                               work.if_valid(next_c, c)};
    if (step.saves) formulas.insert(formulas.end(), {input, forget, candidate, output, c});
    const Tensors results = work.run("lstm_gates", formulas);
    return {{results[0], results[1]}, {results.begin() + 2, results.end()}};
  }

  SteppedBack backward(BackStep step) const override {
    GateWork& work = step.work;
    const Expr later_dc = work.operand(step.gradients[1]);
    const Expr dh_by_product = work.operand(step.gradients[0]);
    const Expr dh_held = work.operand(step.gradients[2]);
    const Expr all_dh = dh_by_product + dh_held + work.operand(step.dy);
    const Expr input = work.operand(step.saved[0]);
    const Expr forget = work.operand(step.saved[1]);
    const Expr candidate = work.operand(step.saved[2]);
    const Expr output = work.operand(step.saved[3]);
    const Expr c = work.operand(step.saved[4]);
    const Expr shown = activation_.value(forget * c + input * candidate);
    const Expr dh = work.if_valid(all_dh, 0);
    const Expr dc = work.if_valid(later_dc, 0) + dh * output * activation_.slope(shown);
    const Tensors results = work.run(
        "lstm_gates_gradient", {dc * candidate * gating_.slope(input), dc * c * gating_.slope(forget),
                                dc * input * activation_.slope(candidate), dh * shown * gating_.slope(output),
                                work.if_valid(dc * forget, later_dc), work.if_valid(0, all_dh)});
    const Tensor dz = concat({results.begin(), results.begin() + 4}, 1);
    return {{matmul(dz, step.transposed_weights[0]), results[4], results[5]}, {dz}};
  }

  Tensors weight_gradients(Tensor earlier_h, const Tensors& /*saved*/, const Tensors& kept) const override {
    return {matmul(earlier_h, kept[0], true)};
  }
};

}  // namespace

CellPtr lstm_cell(const RecurrentOptions& options) { return std::make_shared<LstmCell>(options); }

}  // namespace tilesim::kernels
