#include "sim/compiler/placement/on_tiles.hpp"

#include "sim/compiler/placement/graph_lowering.hpp"

namespace tilesim::sim {
namespace {

constexpr int kMostAttempts = 8;

using Choices = std::vector<const kernels::Variant*>;

Stage lower_on_tiles(const PlacementJob& job, const Choices& choices) {
  GraphLowering lowering(job);
  for (int node = 0; node < std::ssize(choices); ++node) {
    if (job.progress)
      job.progress("compiling", static_cast<double>(node) / static_cast<double>(choices.size()));
    lowering.lower_node(node, choices[node]);
  }
  Stage stage = lowering.finish();
  stage.loaded = load_program(std::move(stage.loaded.program), job.target, job.keep_addresses);
  return stage;
}

/// Gives each node that overflows a variant that is smaller by as much. Returns whether any had one.
bool shrink_overflowing(const PlacementJob& job, Fronts& fronts, const tiles::LoadedProgram& loaded,
                        Choices& choices) {
  std::vector<Bytes> overflow(choices.size());
  for (std::size_t step = 0; step < loaded.program.steps.size(); ++step) {
    Bytes& worst = overflow[loaded.program.steps[step].node];
    worst = std::max(worst, loaded.allocation.live_tile_bytes[step] - job.target.tcm.size);
  }
  bool changed = false;
  for (std::size_t node = 0; node < choices.size(); ++node) {
    if (overflow[node] == 0 || choices[node] == nullptr) continue;
    const kernels::Variant* smaller =
        fastest_within(fronts.of(job.graph.nodes()[node]), choices[node]->temporary_bytes - overflow[node]);
    changed = std::exchange(choices[node], smaller) != smaller || changed;
  }
  return changed;
}

}  // namespace

Stage place_on_tiles(const PlacementJob& job, Fronts& fronts) {
  const auto allowance =
      static_cast<Bytes>(job.plan.temporary_memory * static_cast<double>(job.target.tcm.size));
  Choices choices;
  for (const kernels::Node& node : job.graph.nodes())
    choices.push_back(fastest_within(fronts.of(node), allowance));

  Stage best = lower_on_tiles(job, choices);
  const auto peak = [](const Stage& stage) { return stage.loaded.allocation.peak_tile_bytes(); };
  std::optional<Stage> latest;
  for (int attempt = 1; attempt < kMostAttempts && peak(best) > job.target.tcm.size; ++attempt) {
    if (!shrink_overflowing(job, fronts, (latest ? *latest : best).loaded, choices)) break;
    const bool fell_behind_before = latest.has_value();
    latest = lower_on_tiles(job, choices);
    if (peak(*latest) < peak(best)) {
      best = *std::exchange(latest, std::nullopt);
    } else if (fell_behind_before) {
      break;
    }
  }
  return best;
}

}  // namespace tilesim::sim
