#include <numeric>

#include "compiler/executable.hpp"
#include "sim/explore/replan.hpp"

namespace tilesim::sim {
namespace {

constexpr Index kLargestSought = Index{1} << 30;

bool fits_with(JobSpec spec, const std::string& key, Index value) {
  spec.settings[key] = std::to_string(value);
  if (const auto progress = spec.request.progress) {
    spec.request.progress = [=](const std::string& /*task*/, double done) {
      progress(fmt::format("{}={}", key, value), done);
    };
  }
  Job job = load_job(spec);
  try {
    return compiler::compile(std::move(job.model), job.target, job.request, false).fits();
  } catch (const FitError&) {
    return false;
  }
}

}  // namespace

Largest find_largest(const JobSpec& spec, const std::string& key) {
  check_sections({{key, ""}});
  if (spec.settings.contains(key)) refuse("the key is also fixed by --set");
  // Here a refusal is the user's mistake. Later it only ends the key's range.
  if (!fits_with(spec, key, 1)) return {1, fmt::format("not even {}=1 fits", key)};

  Index fitting = 1;
  Index failing = 0;
  std::string obstacle;
  while (failing == 0 ? fitting < kLargestSought : failing - fitting > 1) {
    const Index value = failing == 0 ? 2 * fitting : std::midpoint(fitting, failing);
    try {
      if (fits_with(spec, key, value)) {
        fitting = value;
        continue;
      }
      obstacle = "does not fit";
    } catch (const InputError& error) {
      obstacle = fmt::format("is refused: {}", error.what());
    }
    failing = value;
  }
  if (failing == 0)
    refuse("every value up to {} fits; the key does not decide whether the model does", fitting);
  return {fitting, fmt::format("the largest {} that fits is {}; {} {}", key, fitting, failing, obstacle)};
}

}  // namespace tilesim::sim
