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

}  // namespace tilesim::sim
