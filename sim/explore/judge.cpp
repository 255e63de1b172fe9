#include <algorithm>
#include <functional>

#include "sim/explore/sweep.hpp"
#include "traces/figures.hpp"

namespace tilesim::sim {
namespace {

using traces::Estimates;
using traces::Goals;
using traces::Outcome;

constexpr std::array kPriceFactors{0.7, 1.3};

/// An eligible point's objectives, signed so that less is better. Sorted, the winner comes first.
struct Contender {
  std::vector<double> scores;
  int row = 0;

  bool operator<(const Contender& other) const {
    return std::tie(scores, row) < std::tie(other.scores, other.row);
  }
  bool dominates(const Contender& other) const {
    return scores != other.scores && std::ranges::equal(scores, other.scores, std::less_equal{});
  }
};

bool is_eligible(const Outcome& outcome, const Goals& goals) {
  return outcome.status == traces::PointStatus::Ok &&
         std::ranges::all_of(goals.objectives,
                             [&](const auto& goal) { return goal.figure.is_known_for(outcome); }) &&
         std::ranges::all_of(goals.constraints, [&](const auto& bounds) {
           const double value = bounds.figure.of(outcome);
           return bounds.figure.is_known_for(outcome) && value >= bounds.least.value_or(value) &&
                  value <= bounds.most.value_or(value);
         });
}

using Repricing = std::function<void(Estimates&)>;

std::vector<Contender> rank(const traces::SweepResults& results, int model, const Repricing& reprice = {}) {
  std::vector<Contender> contenders;
  for (int row = 0; row < std::ssize(results.rows); ++row) {
    if (results.rows[row].model != model) continue;
    Outcome outcome = results.rows[row].outcome;
    if (reprice) reprice(outcome.estimates);
    if (!is_eligible(outcome, results.goals)) continue;
    contenders.push_back({.row = row});
    for (const traces::Objective& objective : results.goals.objectives)
      contenders.back().scores.push_back(objective.figure.of(outcome) * (objective.maximize ? -1 : 1));
  }
  std::sort(contenders.begin(), contenders.end());
  return contenders;
}

int winner_of(const std::vector<Contender>& ranked) { return ranked.empty() ? -1 : ranked.front().row; }

/// Only an earlier contender can dominate a later one.
void mark_front(const std::vector<Contender>& ranked, std::vector<traces::SweepRow>& rows) {
  std::vector<const Contender*> front;
  for (const Contender& contender : ranked) {
    rows[contender.row].eligible = true;
    if (std::any_of(front.rbegin(), front.rend(),
                    [&](const Contender* other) { return other->dominates(contender); }))
      continue;
    front.push_back(&contender);
    rows[contender.row].pareto = true;
  }
}

/// Each part is linear in its price, so no point has to run again.
std::vector<traces::Upset> find_upsets(const traces::SweepResults& results, int model, int winner) {
  std::vector<traces::Upset> upsets;
  const auto vary = [&](const std::string& price, const auto& scale) {
    for (const double factor : kPriceFactors) {
      const int other =
          winner_of(rank(results, model, [&](Estimates& estimates) { scale(estimates, factor); }));
      if (other != winner) upsets.push_back({price, factor, other});
    }
  };
  static_assert(traces::kEnergyPartNames.back() == "leakage");
  for (std::size_t part = 0; part < traces::kAreaPartNames.size(); ++part) {
    vary(fmt::format("{} area", traces::kAreaPartNames[part]), [part](Estimates& estimates, double factor) {
      const double before = estimates.area_mm2();
      estimates.area_parts[part] *= factor;
      estimates.energy_parts.back() *= traces::ratio(estimates.area_mm2(), before);
    });
  }
  for (std::size_t part = 0; part < traces::kEnergyPartNames.size(); ++part) {
    vary(fmt::format("{} energy", traces::kEnergyPartNames[part]),
         [part](Estimates& estimates, double factor) { estimates.energy_parts[part] *= factor; });
  }
  return upsets;
}

}  // namespace

traces::SweepResults judge(const Sweep& sweep, std::vector<traces::SweepRow> rows) {
  traces::SweepResults results{.name = sweep.name, .goals = sweep.goals, .rows = std::move(rows)};
  for (const Axis& axis : sweep.axes) results.keys.push_back(axis.key);
  for (int model = 0; model < std::ssize(sweep.models); ++model) {
    const std::vector<Contender> ranked = rank(results, model);
    mark_front(ranked, results.rows);
    const int winner = winner_of(ranked);
    results.models.push_back({sweep.models[model].name, winner, find_upsets(results, model, winner)});
  }
  return results;
}

}  // namespace tilesim::sim
