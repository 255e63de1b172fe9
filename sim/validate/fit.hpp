#pragma once

#include "sim/validate/predict.hpp"

namespace tilesim::sim {

/// Moves the keys, each KEY or KEY=LEAST..MOST, so that the mean of the sets' mean errors is least. About a
/// quarter of each set's models are held out. The result has all rows, predicted with the fitted values.
/// `settings` are those that the user laid over the rows.
traces::Validation fit_keys(const std::vector<MeasurementSet>& sets, const std::vector<std::string>& keys,
                            const Settings& settings, const ValidationProgress& progress);

/// The architecture file of one fitted architecture. It extends the original.
std::string fitted_file(const traces::Validation& fit, const traces::FittedArchitecture& architecture,
                        const Settings& settings);

}  // namespace tilesim::sim
