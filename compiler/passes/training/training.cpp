#include "compiler/passes/training/training.hpp"

#include "compiler/passes/training/autodiff.hpp"
#include "compiler/passes/training/optimizer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

using kernels::Expr;
using traces::Phase;

double loss_scale_of(const Model& model) { return model.training ? model.training->loss_scale : 1; }

Tensor named_target(Graph& graph, const std::string& name) {
  const Tensor target = at_place("--grad", [&] { return graph.get(name); });
  if (!is_float(target.dtype()))
    refuse("--grad {}: only floats have a gradient, not {}", name, to_string(target.type()));
  return target;
}

Tensors targets_of(Model& model, const Request& request) {
  std::vector<bool> chosen(model.graph.tensor_count());
  for (const std::string& name : request.gradients) chosen[named_target(model.graph, name).id] = true;
  const bool all_trainable = model.training || request.gradients.empty();
  Tensors targets;
  for (TensorId id = 0; id < model.graph.tensor_count(); ++id) {
    const TensorInfo& info = model.graph.info(id);
    const bool trainable = info.trainable && is_float(info.type.dtype) && model.graph.current(id) == id;
    if (chosen[id] || (all_trainable && trainable)) targets.push_back(model.graph.tensor(id));
  }
  return targets;
}

/// For each tensor, the origin of the node that computes it.
std::vector<Origin> origins_of(const Graph& graph) {
  std::vector<Origin> origins(graph.tensor_count());
  for (const Node& node : graph.nodes()) {
    for (const TensorId output : node.outputs) origins[output] = node.origin;
  }
  return origins;
}

bool is_updated(const Model& model, const Gradient& gradient) {
  return model.training && gradient.of_weight && model.graph.info(gradient.of).trainable;
}

}  // namespace

std::string loss_of(const Model& model, const Request& request) {
  return request.loss.empty() && model.training ? model.training->loss : request.loss;
}

Gradients add_backward_pass(Model& model, const Request& request) {
  const std::string loss = loss_of(model, request);
  if (loss.empty() && !request.gradients.empty()) refuse("--grad needs a loss; name it with --loss");
  if (loss.empty()) return {};
  Graph& graph = model.graph;
  const Tensors targets = targets_of(model, request);
  const Tensors values = differentiate(graph.get(loss), targets, loss_scale_of(model));
  const std::vector<Origin> origins = origins_of(graph);
  Gradients gradients;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!values[i]) continue;
    const TensorInfo& target = targets[i].info();
    const bool of_weight = target.role == Role::Weight;
    Origin origin = origins[values[i].id];
    if (of_weight && target.layer >= 0) origin.layer = target.layer;
    if (values[i].info().name.empty()) values[i].info().name = "gradient of " + target.name;
    gradients.push_back({targets[i].id, values[i].id, origin, of_weight});
  }
  if (gradients.empty() && request.gradients.empty()) {
    model.notes.push_back(fmt::format("the loss '{}' depends on nothing trainable", loss));
  }
  std::ranges::stable_sort(gradients, {}, &Gradient::value);
  return gradients;
}

void sum_micro_batches(Model& model, Gradients& gradients) {
  if (model.plan.micro_batches == 1) return;
  Graph& graph = model.graph;
  for (Gradient& gradient : gradients) {
    if (!gradient.of_weight) continue;
    graph.origin = gradient.origin;
    const Tensor part = graph.tensor(gradient.value);
    const Tensor sum = graph.state(graph.info(gradient.of).name + "/gradient_sum", part.type());
    gradient.value = gradient.running_sum =
        kernels::map("accumulate", {sum, part}, {{Expr::operand(0) + Expr::operand(1), sum.dtype(), 0}})[0]
            .id;
  }
}

void average_micro_batches(Model& model, Gradients& gradients) {
  Graph& graph = model.graph;
  const Expr mean = Expr::operand(0) * (1 / static_cast<double>(model.plan.micro_batches));
  for (Gradient& gradient : gradients) {
    if (gradient.running_sum < 0) continue;
    gradient.origin.phase = Phase::Update;
    graph.origin = gradient.origin;
    const Tensor total = graph.tensor(gradient.value);
    const memory::DType dtype = total.dtype();
    const Tensors results = gradient.value == gradient.running_sum
                                ? kernels::map("take_mean", {total}, {{mean, dtype}, {0, dtype, 0}})
                                : kernels::map("take_mean", {total, graph.tensor(gradient.running_sum)},
                                               {{mean, dtype, 0}, {0, dtype, 1}});
    gradient.value = results.front().id;
  }
}

void send_gradients(Model& model, const Request& request, const Gradients& gradients,
                    std::vector<SentTensor>& sent) {
  Graph& graph = model.graph;
  for (const std::string& name : request.gradients) {
    const Tensor target = graph.get(name);
    const auto found = std::ranges::find(gradients, target.id, &Gradient::of);
    Tensor value;
    if (found == gradients.end()) {
      graph.origin = {-1, target.info().role == Role::Weight ? Phase::Update : Phase::Backward};
      value = fill(graph, target.type(), 0);
      model.notes.push_back(fmt::format("the loss does not depend on '{}', so its gradient is 0", name));
    } else {
      graph.origin = found->origin;
      value = graph.tensor(found->value);
      if (loss_scale_of(model) != 1) {
        value = kernels::map("unscale", {value},
                             {{Expr::operand(0) * (1 / loss_scale_of(model)), memory::DType::Float32}})[0];
      }
    }
    sent.push_back({SentTensor::Kind::Gradient, name, value.id,
                    found == gradients.end() ? target.info().divided : found->divided});
  }
  for (const Gradient& gradient : gradients) {
    const bool is_sent = std::ranges::count(sent, gradient.value, &SentTensor::tensor) > 0;
    if (!is_sent && !is_updated(model, gradient))
      sent.push_back({SentTensor::Kind::Output, graph.info(gradient.value).name, gradient.value});
  }
}

void add_updates(Model& model, const tiles::Target& target, const Gradients& gradients) {
  if (!model.training) return;
  Graph& graph = model.graph;
  Updater updater(model, target);
  // The shares of equal layers then follow each other, and run as a loop while the buckets are still summed.
  Gradients shares_first = gradients;
  std::stable_partition(shares_first.begin(), shares_first.end(), std::mem_fn(&Gradient::is_mean));
  for (const Gradient& gradient : shares_first) {
    if (!is_updated(model, gradient)) continue;
    graph.origin = {gradient.origin.layer, Phase::Update, gradient.origin.stage};
    updater.update(graph.tensor(gradient.of), graph.tensor(gradient.value));
  }
}

}  // namespace tilesim::compiler
