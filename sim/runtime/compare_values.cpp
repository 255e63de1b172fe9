#include "sim/runtime/compare_values.hpp"

#include <cmath>
#include <filesystem>

#include "base/held_files.hpp"
#include "frontends/npy.hpp"

namespace tilesim::sim {
namespace {

std::optional<memory::HostTensor> fetched_by(const traces::ComparedRun& run, const std::string& name) {
  if (!run.values.contains(name)) return std::nullopt;
  const std::filesystem::path file = std::filesystem::path(run.values.at(name)).lexically_normal();
  if (file.empty() || file.is_absolute() || *file.begin() == "..")
    refuse("{}: the file of '{}' lies outside the run's folder", run.path, name);
  const std::filesystem::path path =
      std::filesystem::path(traces::report_path(run.path)).parent_path() / file;
  return is_file(path) ? std::optional(frontends::read_npy(path)) : std::nullopt;
}

traces::ComparedTensor difference(const std::string& name, const std::vector<double>& a,
                                  const std::vector<double>& b, Index row) {
  traces::ComparedTensor result{name};
  double error = 0;
  double norm = 0;
  for (std::size_t at = 0; at < a.size(); ++at) {
    const bool is_same = a[at] == b[at] || (std::isnan(a[at]) && std::isnan(b[at]));
    const double distance = is_same ? 0 : std::abs(a[at] - b[at]);
    if (std::isnan(distance) || distance > result.largest_difference) result.largest_difference = distance;
    error += distance * distance;
    if (std::isfinite(a[at])) norm += a[at] * a[at];
  }
  result.relative_error = error == 0 ? 0 : std::sqrt(error / norm);
  Index same = 0;
  for (Index first = 0; first < std::ssize(a); first += row) {
    const auto largest_of = [&](const std::vector<double>& values) {
      return std::max_element(values.begin() + first, values.begin() + first + row) - values.begin();
    };
    same += largest_of(a) == largest_of(b) ? 1 : 0;
  }
  result.same_argmax = static_cast<double>(same * row) / static_cast<double>(a.size());
  return result;
}

}  // namespace

traces::Comparison compare_with_values(const std::string& a, const std::string& b) {
  traces::Comparison comparison = traces::compare_runs(a, b);
  for (const auto& entry : comparison.a.values) {
    const std::optional<memory::HostTensor> first = fetched_by(comparison.a, entry.first);
    const std::optional<memory::HostTensor> second = fetched_by(comparison.b, entry.first);
    if (!first || !second || first->shape != second->shape || first->elements() == 0) continue;
    comparison.values.push_back(difference(entry.first, first->doubles(), second->doubles(),
                                           first->shape.empty() ? 1 : first->shape.back()));
  }
  return comparison;
}

}  // namespace tilesim::sim
