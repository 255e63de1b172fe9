#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/yaml/files.hpp"
#include "base/yaml/settings.hpp"
#include "traces/validation.hpp"

namespace tilesim::sim {

inline constexpr Shelf kMeasurements{"measurements", "measurement set"};

/// One timing, and what to run in order to predict it.
struct Measurement {
  std::string id;
  std::string place;
  std::string arch;  ///< A preset's name or a path.
  Field model;       ///< A whole model, or a bundled one's name, or a path.
  Settings settings;
  std::string layer;  ///< Empty for the whole step.
  std::string group;  ///< Names its model, where `model` alone does not.
  double measured = 0;
  bool in_cycles = false;  ///< Otherwise in seconds.
  std::optional<double> total_bytes;
};

struct MeasurementSet {
  traces::SetOrigin origin;
  std::vector<Measurement> rows;
  std::optional<bool> was_fitted;  ///< Whether the rows' architectures were fitted to it, if it says.
};

/// Reads a shipped set or a file. `arch`, unless it is empty, and `settings` override those of every row.
MeasurementSet read_measurements(const std::string& name_or_path, const std::string& arch = {},
                                 const Settings& settings = {});

}  // namespace tilesim::sim
