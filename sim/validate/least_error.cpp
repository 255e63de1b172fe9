#include "sim/validate/least_error.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim::sim {

// Iteratively reweighted least squares, by coordinate descent, which keeps bounds at no cost.
std::vector<double> least_absolute_error(const LinearErrors& problem, const std::vector<Range>& bounds) {
  constexpr int kSweeps = 5000;
  // No measurement is this exact, so smaller errors count by their squares.
  constexpr double kSmallError = 0.01;
  std::vector<double> point = problem.at;
  std::vector<double> errors = problem.errors;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t unknown = 0; unknown < point.size(); ++unknown) {
      const std::vector<double>& slopes = problem.slopes[unknown];
      double gradient = 0;
      double curvature = 0;
      for (std::size_t row = 0; row < errors.size(); ++row) {
        const double pull = slopes[row] * problem.weights[row] / std::max(std::abs(errors[row]), kSmallError);
        gradient += pull * errors[row];
        curvature += pull * slopes[row];
      }
      if (curvature == 0) continue;
      const double moved =
          std::clamp(point[unknown] - gradient / curvature, bounds[unknown].least, bounds[unknown].most);
      for (std::size_t row = 0; row < errors.size(); ++row)
        errors[row] += slopes[row] * (moved - point[unknown]);
      point[unknown] = moved;
    }
  }
  return point;
}

}  // namespace tilesim::sim
