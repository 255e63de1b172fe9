#pragma once

#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"

namespace tilesim::testing {

/// A model file's text on a preset.
inline sim::Job yaml_job(const std::string& model, const std::string& arch, const Settings& settings) {
  const TempFolder folder;
  return sim::load_job(
      {.model = folder.write("model.yaml", "format: 1\n" + model), .arch = arch, .settings = settings});
}

}  // namespace tilesim::testing
