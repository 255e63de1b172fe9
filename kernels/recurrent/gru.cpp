#include "kernels/product/product.hpp"
#include "kernels/recurrent/cell.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

class GruCell : public Cell {
 public:
  using Cell::Cell;
  std::string name() const final { return "gru"; }
  bool reads_earlier_h() const final { return true; }

 protected:
  enum Gate { kUpdate, kReset, kCandidate };

  Expr gate(Step& step, Tensor recurrent, Gate number) const {
    const Expr from_input = step.work.gate(step.z, number);
    return gating_.value(from_input + step.work.gate(recurrent, number));
  }

  static Expr blend(GateWork& work, const Expr& h, const Expr& update, const Expr& candidate) {
    return work.if_valid(update * h + (1 - update) * candidate, h);
  }

  /// The gradients that do not pass through the reset gate.
  struct Unblended {
    Expr update;
    Expr candidate;
    Expr h;
  };

  Unblended unblend(BackStep& step) const {
    GateWork& work = step.work;
    const Expr dh_held = work.operand(step.gradients[1]);
    const Expr dh_by_product = work.operand(step.gradients[0]);
    const Expr all_dh = dh_by_product + dh_held + work.operand(step.dy);
    const Expr dh = work.if_valid(all_dh, 0);
    const Expr update = work.operand(step.saved[kUpdate]);
    const Expr candidate = work.operand(step.saved[kCandidate]);
    return {dh * (work.operand(step.earlier_h) - candidate) * gating_.slope(update),
            dh * (1 - update) * activation_.slope(candidate), work.if_valid(dh * update, all_dh)};
  }

  static Tensor gate_columns(Tensor dz) { return slice(dz, 1, 0, dz.shape()[1] / 3 * 2); }
};

/// One product for each step. Saves the three gates, and the candidate's recurrent part.
class ResetAfterCell : public GruCell {
 public:
  using GruCell::GruCell;
  int saved_count() const override { return 4; }

  Stepped forward(Step step) const override {
    GateWork& work = step.work;
    const Expr h = work.operand(step.states[0]);
    const Tensor recurrent = matmul(step.states[0], step.weights[0]);
    const Expr update = gate(step, recurrent, kUpdate);
    const Expr reset = gate(step, recurrent, kReset);
    const Expr bias = work.operand(step.weights[1]);
    const Expr from_h = work.gate(recurrent, kCandidate) + bias;
    const Expr candidate = activation_.value(work.gate(step.z, kCandidate) + reset * from_h);
    std::vector<Expr> formulas{blend(work, h, update, candidate)};
    if (step.saves) formulas.insert(formulas.end(), {update, reset, candidate, from_h});
    const Tensors results = work.run("gru_gates", formulas);
    return {{results[0]}, {results.begin() + 1, results.end()}};
  }

  SteppedBack backward(BackStep step) const override {
    const Unblended d = unblend(step);
    const Expr reset = step.work.operand(step.saved[kReset]);
    const Expr d_reset = d.candidate * step.work.operand(step.saved[3]) * gating_.slope(reset);
    const Tensors results =
        step.work.run("gru_gates_gradient", {d.update, d_reset, d.candidate, d.candidate * reset, d.h});
    const Tensor d_recurrent = concat({results[kUpdate], results[kReset], results[3]}, 1);
    return {{matmul(d_recurrent, step.transposed_weights[0]), results[4]},
            {concat({results.begin(), results.begin() + 3}, 1), results[3]}};
  }

  Tensors weight_gradients(Tensor earlier_h, const Tensors& /*saved*/, const Tensors& kept) const override {
    return {matmul(earlier_h, concat({gate_columns(kept[0]), kept[1]}, 1), true),
            reduce(Reduction::Sum, kept[1], {0})};
  }
};

/// Two products for each step, the second after the reset gate. Saves the three gates.
class ResetBeforeCell : public GruCell {
 public:
  using GruCell::GruCell;
  int saved_count() const override { return 3; }

  Stepped forward(Step step) const override {
    GateWork second = step.work;
    const Expr first_h = step.work.operand(step.states[0]);
    const Tensor recurrent = matmul(step.states[0], step.weights[0]);
    const Expr update = gate(step, recurrent, kUpdate);
    const Expr reset = gate(step, recurrent, kReset);
    const Tensors gates = step.work.run("gru_reset", {update, reset, reset * first_h});

    const Expr h = second.operand(step.states[0]);
    const Expr from_h = second.operand(matmul(gates[2], step.weights[1]));
    const Expr candidate = activation_.value(second.gate(step.z, kCandidate) + from_h);
    const Tensors results =
        second.run("gru_blend", {blend(second, h, second.operand(gates[kUpdate]), candidate), candidate});
    return {{results[0]}, step.saves ? Tensors{gates[kUpdate], gates[kReset], results[1]} : Tensors{}};
  }

  SteppedBack backward(BackStep step) const override {
    GateWork second = step.work;
    const Unblended d = unblend(step);
    const Tensors first = step.work.run("gru_blend_gradient", {d.update, d.candidate, d.h});

    const Expr dh = second.operand(first[2]);
    const Expr d_gated = second.operand(matmul(first[1], step.transposed_weights[1]));
    const Expr reset = second.operand(step.saved[kReset]);
    const Expr h = second.operand(step.earlier_h);
    const Tensors results =
        second.run("gru_reset_gradient", {d_gated * h * gating_.slope(reset), dh + d_gated * reset});
    return {{matmul(concat({first[0], results[0]}, 1), step.transposed_weights[0]), results[1]},
            {concat({first[0], results[0], first[1]}, 1)}};
  }

  Tensors weight_gradients(Tensor earlier_h, const Tensors& saved, const Tensors& kept) const override {
    const Index units = earlier_h.shape()[1];
    return {matmul(earlier_h, gate_columns(kept[0]), true),
            matmul(saved[kReset] * earlier_h, slice(kept[0], 1, kCandidate * units, units), true)};
  }
};

}  // namespace

CellPtr gru_cell(const RecurrentOptions& options) {
  if (options.reset_after) return std::make_shared<ResetAfterCell>(options);
  return std::make_shared<ResetBeforeCell>(options);
}

}  // namespace tilesim::kernels
