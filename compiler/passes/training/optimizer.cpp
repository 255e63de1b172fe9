#include "compiler/passes/training/optimizer.hpp"

#include "kernels/collectives/link_steps.hpp"
#include "kernels/layout/offload.hpp"

namespace tilesim::compiler {

using kernels::Expr;
using kernels::Fn;
using kernels::MapResults;

Updater::Updater(const Model& model, const tiles::Target& target)
    : training_(model.training.value()),
      offloads_(model.plan.offload_optimizer),
      copies_state_(offloads_ && !uses_main_memory(target, model.plan)) {
  if (offloads_ && (target.main.size == 0 || target.main.bandwidth == 0))
    refuse("plan.offload_optimizer is true, but {} has no main memory", target.name);
}

Tensor Updater::with_moments(const std::string& name, Tensor weight, Tensor gradient,
                             const std::vector<std::string>& roles, const Tensors& more,
                             const MapResults& results) const {
  Tensors inputs{weight, gradient};
  Tensors moments;
  for (const std::string& role : roles) {
    const Tensor moment =
        weight.graph->state(weight.info().name + "/" + role, {training_.state_dtype, weight.shape()});
    moment.info().offloaded = offloads_;
    moments.push_back(moment);
    // The state is loaded once the last operand is ready, and a share of a bucket is made after its gradient.
    const Tensor last = weight.info().role == Role::Result ? weight : gradient;
    inputs.push_back(copies_state_ ? kernels::load_offloaded(moment, last) : moment);
  }
  inputs.insert(inputs.end(), more.begin(), more.end());
  const Tensors outputs = map(name, inputs, results);
  for (std::size_t number = 0; copies_state_ && number < moments.size(); ++number)
    kernels::store_offloaded(moments[number], outputs[number + 1]);
  return outputs.front();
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

Tensor Updater::update(Tensor weight, Tensor gradient) {
  const Expr w = Expr::operand(0);
  const Expr g = Expr::operand(1) * (1 / training_.loss_scale);
  const Expr descent = Expr::operand(1) * (training_.learning_rate / training_.loss_scale);
  const memory::DType state = training_.state_dtype;
  if (training_.optimizer == Optimizer::Sgd)
    return map("sgd", {weight, gradient}, MapResults{{w - descent, weight.dtype(), 0}}).front();
  if (training_.optimizer == Optimizer::Momentum) {
    const Expr velocity = Expr::operand(2) * training_.momentum - descent;
    return with_moments("momentum", weight, gradient, {"velocity"}, {},
                        {{w + velocity, weight.dtype(), 0}, {velocity, state, 2}});
  }
  const Expr first = Expr::operand(2) * training_.beta_1 + g * (1 - training_.beta_1);
  const Expr second = Expr::operand(3) * training_.beta_2 + g * g * (1 - training_.beta_2);
  const Expr change = first * Expr::operand(4) / (call(Fn::Sqrt, second) + training_.epsilon);
  return with_moments("adam", weight, gradient, {"first_moment", "second_moment"}, {adam_rate(*weight.graph)},
                      {{w - change, weight.dtype(), 0}, {first, state, 2}, {second, state, 3}});
}

}  // namespace tilesim::compiler
