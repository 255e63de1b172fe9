#include "sim/generate/greedy.hpp"

#include "kernels/attention/position.hpp"
#include "kernels/reduce/reduce.hpp"
#include "traces/writers.hpp"

namespace tilesim::sim {
namespace {

using memory::DType;
using memory::HostTensor;

constexpr const char* kChoice = "<choice>";

/// Adds the choice of the next token to the model, and returns the name of the input that takes it.
std::string add_choice(compiler::Model& model) {
  graph::Graph& graph = model.graph;
  std::vector<graph::Tensor> inputs;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.info(id).role == graph::Role::Input && graph.info(id).name != kernels::kPositionInput)
      inputs.push_back(graph.tensor(id));
  }
  const graph::Tensor logits = graph.find("logits");
  if (!logits || logits.rank() < 2 || inputs.size() != 1 || inputs[0].dtype() != DType::Int32 ||
      inputs[0].shape() != Dims{logits.shape().product() / logits.shape().back(), 1})
    refuse("to choose tokens, a model needs one int32 input of [batch, tokens], and a tensor 'logits'");
  graph.begin_layer({"greedy_choice", "argmax"});
  graph.name(kernels::argmax(logits, -1), kChoice);
  return inputs[0].info().name;
}

}  // namespace

std::vector<std::vector<Index>> greedy_tokens(JobSpec spec, const HostTensor& prompt, Index count) {
  const Index length = prompt.shape.back();
  spec.settings["model.tokens"] = "1";
  spec.settings["model.context"] = std::to_string(length + count - 1);
  spec.stepwise_prompt = length;
  spec.session.values = true;
  const auto progress = std::exchange(spec.request.progress, nullptr);
  Job job = load_job(spec);
  const std::string input = add_choice(job.model);
  const graph::PlanOptions& plan = job.model.plan;
  const Dims batches = plan.replicas > 1 ? Dims{plan.replicas, plan.micro_batches} : Dims{plan.micro_batches};
  job.request.fetches = {kChoice};
  Session session(std::move(job.model), job.target, job.request, job.session);

  const std::vector<double> given = prompt.doubles();
  std::vector<std::vector<Index>> tokens(given.size() / length);
  std::vector<double> next(tokens.size());
  for (Index position = 0; position < length + count - 1; ++position) {
    if (progress)
      progress("choosing tokens", static_cast<double>(position) / static_cast<double>(length + count - 1));
    for (std::size_t row = 0; position < length && row < next.size(); ++row)
      next[row] = given[row * length + position];
    const std::vector<double> places(batches.product(), static_cast<double>(position));
    const StepResult result =
        session.step({{input, HostTensor::from_doubles(DType::Float32,
                                                       prompt.shape.with(prompt.shape.size() - 1, 1), next)},
                      {kernels::kPositionInput, HostTensor::from_doubles(DType::Int32, batches, places)}});
    if (!session.report().memory.fits) throw FitError(traces::overflow_text(session.report()));
    next = result.values.at(kChoice).doubles();
    for (std::size_t row = 0; position >= length - 1 && row < next.size(); ++row)
      tokens[row].push_back(static_cast<Index>(next[row]));
  }
  return tokens;
}

}  // namespace tilesim::sim
