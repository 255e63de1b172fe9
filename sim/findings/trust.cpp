#include "sim/findings/trust.hpp"

#include <set>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "graph/op.hpp"

namespace tilesim::sim {
namespace {

using memory::DType;
using tiles::Evidence;

/// From so many layers on, a run is a model and not a kernel.
constexpr std::size_t kLeastModelLayers = 8;

/// A run, in the terms in which sets of measurements are described.
struct Workload {
  std::string work;
  std::set<DType> dtypes;
  std::set<DType> narrow_weights;
  bool training = false;
};

std::string kind_of_work(const graph::Graph& graph, bool multiplies) {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(graph.layers(), [&](const graph::Layer& layer) {
      return fold_spelling(layer.op).find(part) != std::string::npos;
    });
  };
  if (graph.layers().size() >= kLeastModelLayers) return "models";
  if (!multiplies)
    return has("traffic") || has("allreduce") || has("allgather") || has("alltoall") ? "transfers" : "vector";
  if (has("conv")) return "convolutions";
  const bool ends_in_softmax = fold_spelling(graph.layers().back().op).starts_with("softmax");
  return has("attention") || (has("softmax") && !ends_in_softmax) ? "attention" : "products";
}

Workload workload_of(const compiler::Executable& executable) {
  const graph::Graph& graph = executable.model.graph;
  Workload workload;
  std::set<DType> vector_types;
  bool multiplies = false;
  for (const graph::Node& node : graph.nodes()) {
    workload.training = workload.training || node.origin.phase == graph::Phase::Backward;
    const graph::Types types = graph.types(node.inputs);
    if (types.empty()) continue;
    if (vector_types.empty() && is_float(types[0].dtype)) vector_types.insert(types[0].dtype);
    for (int input = 0; input < std::ssize(types); ++input) {
      if (!node.op->is_kernel(types, input)) continue;
      multiplies = true;
      workload.dtypes.insert(types[0].dtype);
      if (bits_of(types[input].dtype) < bits_of(types[0].dtype))
        workload.narrow_weights.insert(types[input].dtype);
    }
  }
  for (const compiler::Stage& stage : executable.stages) {
    multiplies =
        multiplies || std::ranges::any_of(stage.loaded.pricing.steps,
                                          [](const tiles::StepPrice& price) { return price.macs > 0; });
  }
  workload.work = graph.layers().empty() ? "vector" : kind_of_work(graph, multiplies);
  if (workload.dtypes.empty() && workload.work != "transfers") workload.dtypes = vector_types;
  return workload;
}

/// Keeps those that pass, unless none does. Returns whether any did.
bool narrow_down(std::vector<Evidence>& sets, const auto& passes) {
  if (std::ranges::none_of(sets, passes)) return false;
  std::erase_if(sets, [&](const Evidence& set) { return !passes(set); });
  return true;
}

}  // namespace

std::string describe_trust(const compiler::Executable& executable, int chips) {
  const tiles::Target& target = executable.target;
  if (target.evidence.empty()) return target.validation;
  const Workload run = workload_of(executable);
  std::vector<Evidence> sets = target.evidence;
  if (!narrow_down(sets, [&](const Evidence& set) { return set.work == run.work; })) {
    return fmt::format("{} No measured row resembles this run: none is of {} alone.", target.validation,
                       run.work == "vector" ? "vector work" : run.work);
  }
  std::vector<std::string> uncovered;
  if (!narrow_down(sets, [&](const Evidence& set) { return set.training == run.training; }))
    uncovered.emplace_back(run.training ? "training" : "inference");
  narrow_down(sets, [&](const Evidence& set) { return (set.most_chips > 1) == (chips > 1); });
  for (const DType dtype : run.dtypes) {
    const auto has_type = [&](const Evidence& set) { return std::ranges::count(set.dtypes, dtype) > 0; };
    if (std::ranges::none_of(sets, has_type))
      uncovered.push_back(fmt::format("{} arithmetic", name_of(dtype)));
  }
  for (const DType dtype : run.narrow_weights) uncovered.push_back(fmt::format("{} weights", name_of(dtype)));
  if (const int most = std::ranges::max(sets, {}, &Evidence::most_chips).most_chips; chips > most)
    uncovered.push_back(fmt::format("a pod of {} chips (they have up to {})", chips, most));

  std::vector<std::string> errors;
  for (const Evidence& set : sets) errors.push_back(fmt::format("{:.0f}% ({})", 100 * set.error, set.set));
  return fmt::format("{} On the rows most like this run that no fit saw, the mean error is {}.{}",
                     target.validation, join(errors),
                     uncovered.empty() ? "" : fmt::format(" No such row covers {}.", join(uncovered)));
}

}  // namespace tilesim::sim
