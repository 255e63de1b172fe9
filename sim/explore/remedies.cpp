#include <algorithm>
#include <set>

#include "sim/explore/replan.hpp"
#include "sim/findings/limits.hpp"
#include "traces/figures.hpp"
#include "traces/findings_writers.hpp"

namespace tilesim::sim {
namespace {

using traces::Category;
using traces::Flags;

/// Attempts at one kind of remedy, the mildest first.
using Ladder = std::vector<Flags>;

constexpr std::size_t kRemediesNamed = 4;

/// The host's work in planning, in units of one step on one tile. The budget is some ten seconds.
constexpr Index kPlanningBudget = 40'000'000;

Index planning_work(const traces::Report& report, bool with_main_memory, bool in_stages) {
  constexpr Index kWorkPerStep = 1000;
  // A pipeline that hardly fits is cut several times, and each stage of each cut is lowered several times.
  constexpr Index kLoweringsOfStages = 8;
  // That placement prices many strips and residencies of every layer, but of equal layers only once.
  constexpr Index kWorkPerLayerAndTile = 1000;
  std::set<std::tuple<std::string, Index, Index>> kinds;
  for (const traces::LayerReport& layer : report.layers)
    kinds.emplace(layer.op, layer.flops, layer.parameters);
  return (std::ssize(report.steps) + 1) * (report.tiles_per_chip + kWorkPerStep) *
             (in_stages ? kLoweringsOfStages : 1) +
         (with_main_memory ? std::ssize(kinds) * report.tiles_per_chip * kWorkPerLayerAndTile : 0);
}

Index attempts_allowed(const Job& job, const traces::Report& report) {
  constexpr Index kMost = 14;
  return std::clamp<Index>(
      kPlanningBudget /
          planning_work(report, !keeps_all_on_tiles(job.model.plan, job.target), report.stages > 1),
      1, kMost);
}

/// Lists what may help, and leaves out what the report already rules out.
class Candidates {
 public:
  Candidates(const Job& job, const traces::Report& report)
      : job_(job),
        plan_(job.model.plan),
        report_(report),
        bytes_(traces::fullest_tile(report).bytes),
        excess_(report.memory.peak_tile_bytes - report.memory.tile_capacity_bytes),
        trains_(has_backward_pass(report)) {}

  std::vector<Ladder> ladders() const {
    std::vector<Ladder> all{smaller_batch(), recompute(),   fewer_temporaries(), narrower_weights(),
                            main_memory(),   more_stages(), more_memory()};
    std::erase_if(all, [](const Ladder& ladder) { return ladder.empty(); });
    return all;
  }

 private:
  Bytes transient() const {
    return traces::fullest_tile(report_).peak_bytes - bytes_[Category::Weights] -
           bytes_[Category::OptimizerState];
  }

  Ladder smaller_batch() const {
    Index batch = job_.feeds.empty() && transient() > excess_ ? batch_parameter(job_.model, report_) : 0;
    if (batch <= 1) return {};
    // As if all but the weights and the optimiser's state grew with the batch.
    const double kept = excess_ > 0 ? 1 - traces::ratio(excess_, transient()) : 1;
    const double likely = std::max(1.0, kept * static_cast<double>(batch));
    Ladder ladder;
    while ((batch /= 2) > 0) {
      if (static_cast<double>(batch) <= likely) ladder.push_back({{"model.batch", std::to_string(batch)}});
    }
    return ladder;
  }

  Ladder recompute() const {
    if (!trains_ || plan_.recompute || bytes_[Category::Activations] < excess_) return {};
    return {{{"plan.recompute", "true"}}};
  }

  Ladder fewer_temporaries() const {
    if (excess_ <= 0 || bytes_[Category::Temporaries] + bytes_[Category::ExchangeBuffers] < excess_)
      return {};
    return {{{"plan.temporary_memory", fmt::format("{:.3g}", plan_.temporary_memory / 4)}}};
  }

  Ladder narrower_weights() const {
    if (trains_ || plan_.weight_dtype) return {};
    // At best, the weights had 32 bits.
    const Bytes weights = bytes_[Category::Weights];
    Ladder ladder;
    if (weights - weights / 4 >= excess_) ladder.push_back({{"plan.weight_dtype", "int8"}});
    if (weights - weights / 8 >= excess_) ladder.push_back({{"plan.weight_dtype", "int4"}});
    return ladder;
  }

  Ladder main_memory() const {
    if (!keeps_all_on_tiles(plan_, job_.target) || job_.target.main.size == 0) return {};
    if (planning_work(report_, true, report_.stages > 1) > kPlanningBudget) return {};
    return {{{"plan.placement", "auto"}}};
  }

  Ladder more_stages() const {
    // Often the only remedy in software, so it may overrun the budget.
    if (planning_work(report_, false, true) > 2 * kPlanningBudget) return {};
    const traces::MemoryReport& memory = report_.memory;
    const Index over = excess_ > 0
                           ? ceil_div(memory.peak_tile_bytes, memory.tile_capacity_bytes)
                           : ceil_div(memory.peak_main_bytes, std::max<Bytes>(1, memory.main_capacity_bytes));
    Ladder ladder;
    for (const Index stages : {plan_.stages * over, 2 * over * plan_.stages}) {
      if (stages <= std::ssize(report_.layers)) ladder.push_back({{"plan.stages", std::to_string(stages)}});
    }
    return ladder;
  }

  /// A larger memory invites larger plans, so the peak itself may not be enough.
  Ladder more_memory() const {
    const traces::MemoryReport& memory = report_.memory;
    Ladder ladder;
    for (const Index eighths : {8, 10, 16}) {
      Flags& flags = ladder.emplace_back();
      const auto size = [&](Bytes peak, Bytes unit) { return ceil_div(peak, 8 * unit) * eighths; };
      if (excess_ > 0)
        flags["arch.memory.tcm.size"] = fmt::format("{}KiB", size(memory.peak_tile_bytes, kKiB));
      if (memory.peak_main_bytes > memory.main_capacity_bytes)
        flags["arch.memory.main.size"] = fmt::format("{}MiB", size(memory.peak_main_bytes, kMiB));
    }
    return ladder;
  }

  const Job& job_;
  const graph::PlanOptions& plan_;
  const traces::Report& report_;
  traces::BytesByCategory bytes_;
  Bytes excess_;
  bool trains_;
};

std::optional<traces::Remedy> attempt(JobSpec spec, const Flags& flags) {
  for (const auto& [key, value] : flags) spec.settings[key] = value;
  try {
    Job job = load_job(spec);
    job.session = {};
    job.request.progress = nullptr;
    job.feeds.clear();
    const traces::Report report = run_job(std::move(job)).report;
    if (report.memory.fits) return traces::Remedy{flags, traces::samples_per_second(report), report.chips};
  } catch (const InputError&) {  // These flags are not possible for this model or machine.
  } catch (const FitError&) {
  }
  return std::nullopt;
}

}  // namespace

std::vector<traces::Remedy> find_remedies(const JobSpec& spec, const traces::Report& overflow) {
  const Job job = load_job(spec);
  std::vector<Ladder> ladders = Candidates(job, overflow).ladders();
  const Index allowed = attempts_allowed(job, overflow);
  std::vector<traces::Remedy> remedies;
  std::size_t turn = 0;
  for (Index made = 0; made < allowed && !ladders.empty() && remedies.size() < kRemediesNamed; ++made) {
    turn %= ladders.size();
    Ladder& ladder = ladders[turn];
    if (spec.request.progress)
      spec.request.progress("trying " + traces::flags_text(ladder.front()), traces::ratio(made, allowed));
    const std::optional<traces::Remedy> remedy = attempt(spec, ladder.front());
    if (remedy) remedies.push_back(*remedy);
    ladder.erase(ladder.begin());
    if (remedy || ladder.empty()) {
      ladders.erase(ladders.begin() + static_cast<Index>(turn));
    } else {
      ++turn;
    }
  }
  return remedies;
}

}  // namespace tilesim::sim
