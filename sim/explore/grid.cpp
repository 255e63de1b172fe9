#include <algorithm>
#include <random>
#include <set>
#include <span>

#include "frontends/plan_keys.hpp"
#include "sim/explore/point.hpp"
#include "sim/findings/estimates.hpp"

namespace tilesim::sim {
namespace {

/// The position of a point's value on each axis.
using Position = std::vector<std::size_t>;

std::set<Position> full_grid(const std::vector<Axis>& axes, Index count) {
  std::set<Position> positions;
  for (Index point = 0; point < count; ++point) {
    Position position;
    std::size_t rest = point;
    for (const Axis& axis : axes) {
      position.push_back(rest % axis.values.size());
      rest /= axis.values.size();
    }
    positions.insert(std::move(position));
  }
  return positions;
}

/// A larger sample of the same seed holds the smaller one. The standard fixes this engine's bits, but not
/// those of its distributions.
std::set<Position> sample_of_grid(const Sweep& sweep) {
  std::mt19937_64 random(sweep.seed);
  std::set<Position> positions;
  while (std::ssize(positions) < sweep.sample) {
    Position position;
    for (const Axis& axis : sweep.axes) position.push_back(random() % axis.values.size());
    positions.insert(std::move(position));
  }
  return positions;
}

std::set<Position> chosen_positions(const Sweep& sweep) {
  double grid = 1;
  for (const Axis& axis : sweep.axes) grid *= static_cast<double>(axis.values.size());
  const double chosen = sweep.sample > 0 ? std::min(grid, static_cast<double>(sweep.sample)) : grid;
  const double points = chosen * static_cast<double>(sweep.models.size());
  if (points > kMostSweepPoints) {
    refuse("{}: the sweep has {} points, and may have {}; 'sample: N' draws N of them", sweep.path, points,
           kMostSweepPoints);
  }
  return chosen < grid ? sample_of_grid(sweep) : full_grid(sweep.axes, static_cast<Index>(grid));
}

void check_priced(const traces::Goals& goals, const tiles::Target& target) {
  const auto is_area = [](const traces::Constraint& constraint) {
    return constraint.figure.name == "area_mm2";
  };
  if (std::ranges::any_of(goals.constraints, is_area) && estimate_area(target, 1).area_mm2() == 0)
    refuse("area_mm2 is constrained, but the architecture '{}' has no 'area' keys", target.name);
}

/// A bad value spoils only its own points, so several are tried, scattered over the grid.
void check_model_readable(const Sweep& sweep, std::span<const traces::SweepRow> rows) {
  constexpr std::size_t kMostTried = 32;
  constexpr std::size_t kStride = 1'000'003;  // A prime above any number of rows.
  std::string first_error;
  for (std::size_t tried = 0; tried < std::min(kMostTried, rows.size()); ++tried) {
    try {
      const Job job = load_job(job_spec(point_of(sweep, rows[tried * kStride % rows.size()])));
      return check_priced(sweep.goals, job.target);
    } catch (const InputError& error) {
      if (tried == 0) first_error = error.what();
    }
  }
  const bool lacks_shape = first_error.find("--shape") != std::string::npos;
  refuse("{}: {}{}", sweep.path, first_error,
         lacks_shape ? "; in a sweep file, that is 'shapes: {NAME: [...]}'" : "");
}

}  // namespace

std::vector<traces::SweepRow> list_rows(const Sweep& sweep) {
  const std::set<Position> positions = chosen_positions(sweep);
  std::vector<traces::SweepRow> rows;
  for (int model = 0; model < std::ssize(sweep.models); ++model) {
    for (const Position& position : positions) {
      traces::SweepRow row{model};
      for (std::size_t axis = 0; axis < position.size(); ++axis)
        row.values.push_back(sweep.axes[axis].values[position[axis]]);
      row.command = run_command(point_of(sweep, row));
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

Point point_of(const Sweep& sweep, const traces::SweepRow& row) {
  Point point = sweep.models[row.model].base;
  for (std::size_t axis = 0; axis < row.values.size(); ++axis) {
    const std::string& key = sweep.axes[axis].key;
    (key == "arch" ? point.arch : point.settings[key]) = row.values[axis];
  }
  return point;
}

std::optional<traces::Outcome> skip_in_advance(const Point& point, const traces::Goals& goals) {
  for (const traces::Constraint& constraint : goals.constraints) {
    const std::string& name = constraint.figure.name;
    if (!constraint.most || (name != "area_mm2" && name != "chips")) continue;
    try {
      const graph::PlanOptions plan = frontends::read_plan(point.settings, nullptr);
      const double chips = static_cast<double>(plan.replicas) * plan.tensor_parallel * plan.context_parallel *
                           plan.expert_parallel;
      const double least = name == "chips"
                               ? chips
                               : chips * estimate_area(load_target(point.arch, point.settings), 1).area_mm2();
      if (least > *constraint.most) {
        return traces::Outcome{
            traces::PointStatus::Skipped,
            fmt::format("{} is at least {:.6g}, and may be {}", name, least, *constraint.most)};
      }
    } catch (const InputError&) {  // The point's own run tells of that.
    }
  }
  return std::nullopt;
}

void check_readable(const Sweep& sweep, const std::vector<traces::SweepRow>& rows) {
  const std::size_t each = rows.size() / sweep.models.size();
  for (std::size_t first = 0; first < rows.size(); first += each)
    check_model_readable(sweep, std::span(rows).subspan(first, each));
}

}  // namespace tilesim::sim
