#include "sim/explore/point.hpp"

#include "traces/findings_writers.hpp"

namespace tilesim::sim {

JobSpec job_spec(const Point& point) {
  JobSpec spec{.model = point.model, .arch = point.arch, .settings = point.settings};
  for (const auto& [input, shape] : point.shapes) spec.shapes[input] = parse_shape(shape);
  spec.op_packages = point.op_packages;
  return spec;
}

std::string run_command(const Point& point) {
  using traces::shell_word;
  std::string command =
      fmt::format("tilesim run {} --arch {}", shell_word(point.model), shell_word(point.arch));
  for (const auto& [input, shape] : point.shapes)
    command += " --shape " + shell_word(fmt::format("{}={}", input, shape));
  for (const std::string& package : point.op_packages) command += " --op-package " + shell_word(package);
  return point.settings.empty() ? command : command + " " + traces::flags_text(point.settings);
}

traces::Outcome run_point(const Point& point) {
  try {
    return traces::outcome_of(run_job(load_job(job_spec(point))).report);
  } catch (const FitError& error) {
    return {traces::PointStatus::DoesNotFit, error.what()};
  } catch (const std::bad_alloc&) {
    return {traces::PointStatus::Failed, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {traces::PointStatus::Failed, error.what()};
  }
}

}  // namespace tilesim::sim
