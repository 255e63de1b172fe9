// The only file that knows Ceres.
#include "sim/validate/least_error.hpp"

#include <ceres/cost_function.h>
#include <ceres/covariance.h>
#include <ceres/loss_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/error.hpp"

namespace tilesim::sim {
namespace {

/// No measurement is this exact, so smaller errors count by their squares.
constexpr double kSmallError = 0.01;

/// offset + slopes . point
class LinearResidual : public ceres::CostFunction {
 public:
  LinearResidual(double offset, std::vector<double> slopes) : offset_(offset), slopes_(std::move(slopes)) {
    set_num_residuals(1);
    mutable_parameter_block_sizes()->push_back(static_cast<int>(slopes_.size()));
  }

  bool Evaluate(const double* const* point, double* residual, double** jacobian) const override {
    *residual = std::inner_product(slopes_.begin(), slopes_.end(), *point, offset_);
    if (jacobian != nullptr && *jacobian != nullptr) std::ranges::copy(slopes_, *jacobian);
    return true;
  }

 private:
  double offset_;
  std::vector<double> slopes_;
};

/// The residuals of a LinearErrors. Ceres owns what it is handed.
class Residuals {
 public:
  explicit Residuals(const LinearErrors& errors) : errors_(errors), point_(errors.at) {
    problem_.AddParameterBlock(point_.data(), static_cast<int>(point_.size()));
  }

  void add_error(std::size_t row, double scale, ceres::LossFunction* loss) {
    std::vector<double> slopes;
    double offset = errors_.errors[row];
    for (std::size_t unknown = 0; unknown < point_.size(); ++unknown) {
      slopes.push_back(scale * errors_.slopes[unknown][row]);
      offset -= errors_.slopes[unknown][row] * errors_.at[unknown];
    }
    problem_.AddResidualBlock(new LinearResidual(scale * offset, std::move(slopes)), loss, point_.data());
  }

  /// Pulls an unknown towards where it is.
  void add_pull(std::size_t unknown, double strength) {
    std::vector<double> slopes(point_.size());
    slopes[unknown] = strength;
    problem_.AddResidualBlock(new LinearResidual(-strength * errors_.at[unknown], std::move(slopes)), nullptr,
                              point_.data());
  }

  ceres::Problem& problem() { return problem_; }
  std::vector<double>& point() { return point_; }

 private:
  const LinearErrors& errors_;
  std::vector<double> point_;
  ceres::Problem problem_;
};

/// Leaves the unknowns in `held` where they are.
std::vector<double> solve_unbounded(const LinearErrors& problem, const std::vector<bool>& held) {
  constexpr int kMostIterations = 300;
  constexpr double kTolerance = 1e-10;
  constexpr double kFaintPull = 1e-5;
  LinearErrors loose = problem;
  for (std::size_t unknown = 0; unknown < held.size(); ++unknown) {
    if (held[unknown]) std::ranges::fill(loose.slopes[unknown], 0);
  }
  Residuals residuals(loose);
  for (std::size_t row = 0; row < problem.errors.size(); ++row) {
    residuals.add_error(row, 1,
                        new ceres::ScaledLoss(new ceres::SoftLOneLoss(kSmallError), problem.weights[row],
                                              ceres::TAKE_OWNERSHIP));
  }
  for (std::size_t unknown = 0; unknown < held.size(); ++unknown) residuals.add_pull(unknown, kFaintPull);
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  options.logging_type = ceres::SILENT;
  options.max_num_iterations = kMostIterations;
  options.function_tolerance = kTolerance;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &residuals.problem(), &summary);
  return residuals.point();
}

void move_to(LinearErrors& problem, const std::vector<double>& point) {
  for (std::size_t unknown = 0; unknown < point.size(); ++unknown) {
    for (std::size_t row = 0; row < problem.errors.size(); ++row)
      problem.errors[row] += problem.slopes[unknown][row] * (point[unknown] - problem.at[unknown]);
  }
  problem.at = point;
}

}  // namespace

// Ceres's own bounds only clip its steps, which stalls along a bound. So the first unknown that meets its
// bound on the way to the minimum is held there, and the others are solved again.
std::vector<double> least_absolute_error(const LinearErrors& problem, const std::vector<Range>& bounds) {
  LinearErrors moved = problem;
  std::vector<bool> held(bounds.size());
  for (;;) {
    std::vector<double> goal = solve_unbounded(moved, held);
    double share = 1;
    std::optional<std::size_t> stopped;
    for (std::size_t unknown = 0; unknown < goal.size(); ++unknown) {
      const double allowed = std::clamp(goal[unknown], bounds[unknown].least, bounds[unknown].most);
      if (held[unknown] || allowed == goal[unknown]) continue;
      const double reach = (allowed - moved.at[unknown]) / (goal[unknown] - moved.at[unknown]);
      if (reach > share) continue;
      share = reach;
      stopped = unknown;
    }
    for (std::size_t unknown = 0; unknown < goal.size(); ++unknown) {
      const double part = held[unknown] ? 0 : share;
      const double value =
          stopped == unknown ? goal[unknown] : std::lerp(moved.at[unknown], goal[unknown], part);
      goal[unknown] = std::clamp(value, bounds[unknown].least, bounds[unknown].most);
    }
    if (!stopped) return goal;
    held[*stopped] = true;
    move_to(moved, goal);
  }
}

std::vector<std::vector<double>> covariance_of(const LinearErrors& problem,
                                               const std::vector<Range>& bounds) {
  const std::size_t unknowns = bounds.size();
  double observations = 0;
  double magnitudes = 0;
  for (std::size_t row = 0; row < problem.errors.size(); ++row) {
    observations += problem.weights[row];
    magnitudes += problem.weights[row] * std::abs(problem.errors[row]);
  }
  // Under normal noise, a fit of magnitudes scatters as least squares would with pi / 2 times their mean.
  const double freedom = std::max(1.0, observations - static_cast<double>(unknowns));
  const double noise = std::max(kSmallError, std::numbers::pi / 2 * magnitudes / freedom);
  Residuals residuals(problem);
  for (std::size_t row = 0; row < problem.errors.size(); ++row)
    residuals.add_error(row, std::sqrt(problem.weights[row]) / noise, nullptr);
  for (std::size_t unknown = 0; unknown < unknowns; ++unknown)
    residuals.add_pull(unknown, 1 / (bounds[unknown].most - bounds[unknown].least));

  ceres::Covariance::Options options;
  options.algorithm_type = ceres::DENSE_SVD;
  options.null_space_rank = -1;
  ceres::Covariance covariance(options);
  const double* point = residuals.point().data();
  std::vector<double> entries(unknowns * unknowns);
  ensure(covariance.Compute(std::vector{point}, &residuals.problem()) &&
             covariance.GetCovarianceBlock(point, point, entries.data()),
         "unknowns that are all bounded have a covariance");
  std::vector<std::vector<double>> rows;
  for (auto row = entries.begin(); row != entries.end(); row += std::ssize(bounds))
    rows.emplace_back(row, row + std::ssize(bounds));
  return rows;
}

}  // namespace tilesim::sim
