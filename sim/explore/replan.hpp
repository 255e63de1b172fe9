#pragma once

#include "sim/runtime/job.hpp"

// Searches that plan one job again with other settings.
namespace tilesim::sim {

/// For a job that did not fit: flags with which it does. The number of attempts falls with the program's
/// size, so the search is short, and its result does not depend on the host's speed.
std::vector<traces::Remedy> find_remedies(const JobSpec& spec, const traces::Report& overflow);

struct Largest {
  Index value = 1;   ///< 1 if not even that fits.
  std::string note;  ///< What stops the next value.
};

/// A whole value of `key` that fits where the next does not, by doubling and then halving the interval.
Largest find_largest(const JobSpec& spec, const std::string& key);

}  // namespace tilesim::sim
