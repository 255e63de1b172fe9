#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/config/architecture.hpp"
#include "sim/runtime/session.hpp"

namespace tilesim::sim {

/// One simulation, by the names and files that a user gives.
struct JobSpec {
  std::string model;
  std::string arch = kDefaultPreset;
  Settings settings;
  std::map<std::string, Dims> shapes;
  std::map<std::string, std::string> feed_files;
  std::map<std::string, std::string> constant_files;
  compiler::Request request;
  SessionOptions session;  ///< Feeds, fetches and gradients turn `values` on.
  bool list_unsupported = false;
  std::vector<std::string> op_packages;  ///< Paths of shared libraries.
  std::string weights_folder;            ///< What `train` saved; empty for none.
  // For `train`, as in LoadOptions.
  std::optional<Index> batch;
  Index open_batch = 0;
  bool inference = false;
  std::map<std::string, Dims> data_shapes;  ///< Of one batch.
  Index stepwise_prompt = 0;                ///< For `generate`, as in LoadOptions.
};

/// A JobSpec with its files read. Change any part before running it.
struct Job {
  tiles::Target target;
  compiler::Model model;
  Settings settings;
  compiler::Request request;
  SessionOptions session;
  NamedTensors feeds;
};

struct JobResult {
  traces::Report report;
  StepResult tensors;
};

Job load_job(const JobSpec& spec);

/// The report of the session's last step, with what only the job knows.
traces::Report finished_report(const Session& session, const Job& job);

/// Compiles the model and simulates one step.
JobResult run_job(Job job);

}  // namespace tilesim::sim
