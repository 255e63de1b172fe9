#include "compiler/schedule/on_tiles.hpp"

#include "compiler/schedule/form_lowering.hpp"

namespace tilesim::compiler {
namespace {

constexpr int kMostAttempts = 8;

using Choices = std::vector<const Variant*>;

Stage lower_on_tiles(const Problem& problem, const std::vector<int>& forms, const Choices& choices) {
  const PlacementJob& job = problem.job;
  GraphLowering lowering(job);
  std::size_t next_task = 0;
  for (int node = 0; node < std::ssize(choices); ++node) {
    if (job.progress)
      job.progress("compiling", static_cast<double>(node) / static_cast<double>(choices.size()));
    const Node& current = job.graph.nodes()[node];
    const Values inputs = lowering.values(current.inputs);
    const Types outputs = job.graph.types(current.outputs);
    const bool is_task = next_task < forms.size() && problem.graph.tasks[next_task].node == node;
    const std::size_t task = is_task ? next_task++ : 0;
    lowering.begin_node(node);
    const Values results = current.op->is_view()
                               ? lowering.lower(*current.op, inputs, outputs, nullptr)
                               : lower_in_form(lowering, {problem.graph.tasks[task], forms[task], *current.op,
                                                          inputs, outputs, choices[node]});
    for (std::size_t output = 0; output < results.size(); ++output)
      lowering.set_value(current.outputs[output], results[output]);
  }
  Stage stage = lowering.finish();
  stage.loaded = load_program(std::move(stage.loaded.program), job.target, job.keep_addresses);
  return stage;
}

/// Gives each node that overflows a variant that is smaller by as much. Equal nodes keep equal variants,
/// since they share their code. Returns whether any had one.
bool shrink_overflowing(const PlacementJob& job, Fronts& fronts, const tiles::LoadedProgram& loaded,
                        Choices& choices) {
  std::map<const Variant*, Bytes> overflow;
  for (std::size_t step = 0; step < loaded.program.steps.size(); ++step) {
    Bytes& worst = overflow[choices[loaded.program.steps[step].node]];
    worst = std::max(worst, loaded.allocation.live_tile_bytes[step] - job.target.tcm.size);
  }
  bool changed = false;
  for (std::size_t node = 0; node < choices.size(); ++node) {
    const Variant* choice = choices[node];
    if (choice == nullptr || overflow[choice] == 0) continue;
    choices[node] =
        fastest_within(fronts.of(job.graph.nodes()[node]), choice->temporary_bytes - overflow[choice]);
    changed = changed || choices[node] != choice;
  }
  return changed;
}

}  // namespace

Stage place_on_tiles(const Problem& problem, const std::vector<int>& forms) {
  const PlacementJob& job = problem.job;
  Fronts& fronts = problem.fronts;
  const auto allowance =
      static_cast<Bytes>(job.plan.temporary_memory * static_cast<double>(job.target.tcm.size));
  Choices choices;
  for (const Node& node : job.graph.nodes()) choices.push_back(fastest_within(fronts.of(node), allowance));

  Stage best = lower_on_tiles(problem, forms, choices);
  const auto peak = [](const Stage& stage) { return stage.loaded.allocation.peak_tile_bytes(); };
  std::optional<Stage> latest;
  for (int attempt = 1; attempt < kMostAttempts && peak(best) > job.target.tcm.size; ++attempt) {
    if (!shrink_overflowing(job, fronts, (latest ? *latest : best).loaded, choices)) break;
    const bool fell_behind_before = latest.has_value();
    latest = lower_on_tiles(problem, forms, choices);
    if (peak(*latest) < peak(best)) {
      best = *std::exchange(latest, std::nullopt);
    } else if (fell_behind_before) {
      break;
    }
  }
  return best;
}

}  // namespace tilesim::compiler
