#pragma once

#include <vector>

#include "base/yaml/key_table.hpp"

namespace tilesim::sim {

/// Errors as linear functions of some unknowns, about the point `at`.
struct LinearErrors {
  std::vector<double> at;
  std::vector<double> errors;
  std::vector<double> weights;              ///< For each error.
  std::vector<std::vector<double>> slopes;  ///< For each unknown, of each error.
};

/// The point within `bounds` where the weighted sum of the errors' magnitudes is least. An unknown on which
/// nothing depends stays where it is.
std::vector<double> least_absolute_error(const LinearErrors& problem, const std::vector<Range>& bounds);

/// Of the unknowns, if `at` is that point and the errors that remain are noise. A weight here is the share of
/// one independent observation that an error is. What the errors leave open spreads over its bounds.
std::vector<std::vector<double>> covariance_of(const LinearErrors& problem, const std::vector<Range>& bounds);

}  // namespace tilesim::sim
