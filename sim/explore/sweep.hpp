#pragma once

#include <cstdint>

#include "base/yaml/files.hpp"
#include "base/yaml/settings.hpp"
#include "sim/planning/pod_plan.hpp"
#include "traces/sweep_results.hpp"

namespace tilesim::sim {

inline constexpr Shelf kBundledSweeps{"sweeps", "bundled sweep"};
inline constexpr Index kMostSweepPoints = 100'000;

/// One run, as a command line names it.
struct Point {
  std::string model;
  std::string arch;
  Settings settings;
  std::map<std::string, std::string> shapes;  ///< As in "8x224x224x3".
  std::vector<std::string> op_packages;
  PlanGoal search;   ///< With any chips, the point runs at its best plan.
  Index prompt = 0;  ///< If not 0, the command is `generate`.
  Index new_tokens = 0;
};

struct SweptModel {
  std::string name;
  Point base;  ///< Without the varied keys.
};

struct Axis {
  std::string key;  ///< One that --set takes, or "arch".
  std::vector<std::string> values;
};

struct Sweep {
  std::string path;
  std::string name;
  std::vector<SweptModel> models;
  std::vector<Axis> axes;
  Index sample = 0;  ///< Points for each model; 0: the full grid.
  std::uint64_t seed = 0;
  traces::Goals goals;
};

/// Reads a bundled sweep or a file. `arch`, unless it is empty, and `settings` replace the file's;
/// `op_packages` join them.
Sweep read_sweep(const std::string& name_or_path, const std::string& arch = {}, const Settings& settings = {},
                 const std::vector<std::string>& op_packages = {});

/// The values of one entry of `vary`: a list or a range. Units are those of the keys of `arch`.
std::vector<std::string> read_axis_values(const Field& entry, const std::string& arch);

/// The value as --set takes it.
std::string setting_text(const Field& value);

/// A row for each point, model by model with the last key fastest, still without outcomes.
std::vector<traces::SweepRow> list_rows(const Sweep& sweep);

Point point_of(const Sweep& sweep, const traces::SweepRow& row);

/// Refuses a model of which no point can even be read, as happens with an unknown key.
void check_readable(const Sweep& sweep, const std::vector<traces::SweepRow>& rows);

/// The outcome of a point that need not run, since its chips or their area already break a constraint.
std::optional<traces::Outcome> skip_in_advance(const Point& point, const traces::Goals& goals);

/// Marks the eligible rows and the Pareto front, and finds each model's winner at each price.
traces::SweepResults judge(const Sweep& sweep, std::vector<traces::SweepRow> rows);

}  // namespace tilesim::sim
