#include "compiler/passes/training/optimizer.hpp"

#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::compiler {

using kernels::Expr;
using kernels::Fn;
using kernels::MapResults;

Tensor Updater::moment(Tensor weight, const std::string& role) const {
  return weight.graph->state(weight.info().name + "/" + role, {training_.state_dtype, weight.shape()});
}

Tensor Updater::adam_rate(Graph& graph) {
  Tensor& rate = adam_rates_[graph.origin.stage];
  if (rate) return rate;
  const Tensor steps =
      graph.state(fmt::format("adam/steps_{}", graph.origin.stage), {memory::DType::Int32, {}});
  const Expr step = Expr::operand(0) + 1;
  const Expr corrected = training_.learning_rate * call(Fn::Sqrt, 1 - call(Fn::Pow, training_.beta_2, step)) /
                         (1 - call(Fn::Pow, training_.beta_1, step));
  return rate = map("adam_rate", {steps}, MapResults{{corrected}, {step, steps.dtype(), 0}}).front();
}

void Updater::update(Tensor weight, Tensor gradient) {
  const Expr w = Expr::operand(0);
  const Expr g = Expr::operand(1) * (1 / training_.loss_scale);
  const Expr descent = Expr::operand(1) * (training_.learning_rate / training_.loss_scale);
  const memory::DType state = training_.state_dtype;
  switch (training_.optimizer) {
    case Optimizer::Sgd: map("sgd", {weight, gradient}, MapResults{{w - descent, weight.dtype(), 0}}); break;
    case Optimizer::Momentum: {
      const Expr velocity = Expr::operand(2) * training_.momentum - descent;
      map("momentum", {weight, gradient, moment(weight, "velocity")},
          MapResults{{w + velocity, weight.dtype(), 0}, {velocity, state, 2}});
      break;
    }
    case Optimizer::Adam: {
      const Expr first = Expr::operand(2) * training_.beta_1 + g * (1 - training_.beta_1);
      const Expr second = Expr::operand(3) * training_.beta_2 + g * g * (1 - training_.beta_2);
      const Expr change = first * Expr::operand(4) / (call(Fn::Sqrt, second) + training_.epsilon);
      map("adam",
          {weight, gradient, moment(weight, "first_moment"), moment(weight, "second_moment"),
           adam_rate(*weight.graph)},
          MapResults{{w - change, weight.dtype(), 0}, {first, state, 2}, {second, state, 3}});
    }
  }
}

}  // namespace tilesim::compiler
