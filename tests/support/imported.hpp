#pragma once

#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {

/// A model file in a folder of its own, run on a small chip.
class ModelFile {
 public:
  ModelFile(const std::string& name, const std::string& content) : path(folder.write(name, content)) {}

  sim::JobResult run(const sim::NamedTensors& feeds, const compiler::Request& request,
                     const Settings& settings = {}) const;
  std::vector<double> fetch(const std::string& name, const sim::NamedTensors& feeds = {}) const;

  /// A command on this model, with --json.
  CliResult command(const std::string& name, const std::vector<std::string>& options = {}) const;
  /// The message of `run`, or what happened instead if it does not exit with 2.
  std::string refusal(const std::vector<std::string>& options = {}) const;
  /// "NAME=FILE", for --feed and --const.
  std::string binding(const std::string& name, const memory::HostTensor& value) const;

  TempFolder folder;
  std::string path;
};

memory::HostTensor float_tensor(const Dims& shape, const std::vector<float>& values);

}  // namespace tilesim::testing
