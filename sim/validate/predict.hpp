#pragma once

#include <functional>

#include "sim/validate/measurements.hpp"

namespace tilesim::sim {

/// Told what is being worked on, and the share of that task that is done.
using ValidationProgress = std::function<void(const std::string& task, double done)>;

/// Reads each row's architecture and model, so that a mistake shows before any time is spent.
void check_rows(const MeasurementSet& set);

/// Simulates the row, with `settings` over its own.
traces::Prediction predict(const Measurement& row, const Settings& settings = {});

/// Calls `work` for each of so many rows, on all cores. Only the calling thread tells of progress.
void each_row(std::size_t count, const std::string& task, const ValidationProgress& progress,
              const std::function<void(std::size_t row)>& work);

traces::SetResult predict_set(const MeasurementSet& set, const ValidationProgress& progress);

}  // namespace tilesim::sim
