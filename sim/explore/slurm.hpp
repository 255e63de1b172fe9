#pragma once

#include "sim/explore/batch.hpp"

namespace tilesim::sim {

struct SlurmTask {
  std::string job;
  std::string state;
  std::string reason;
};

/// A sweep's job array. The nodes must see the folder, the models' files and the program at the same paths.
class SlurmArray {
 public:
  using Tell = std::function<void(const std::string&)>;

  /// Refuses if Slurm's commands are missing. The queue, the job script and the logs go into `folder`.
  SlurmArray(const std::string& folder, const std::string& program, Tell tell);

  /// Waits for the array that an interrupted sweep into this folder left running, if there is one.
  void await_earlier() const;

  /// Submits one array within the cluster's size limit, and waits for it. `jobs`, unless it is 0, bounds the
  /// tasks that run at once. Returns why each lost outcome is missing, by its path.
  std::map<std::string, std::string> run(const Batch& batch, const std::vector<std::string>& sbatch_options,
                                         Index jobs, const BatchProgress& progress) const;

 private:
  /// Of this folder's jobs, with their tasks' states and reasons. Ended ones only on request.
  std::vector<SlurmTask> tasks(bool ended_too = false) const;
  void await_results(const Batch& batch, const std::string& job) const;
  void await(const std::function<void()>& meanwhile) const;
  std::string submit(Index elements, const std::vector<std::string>& sbatch_options, Index jobs) const;

  std::string folder_;
  std::string job_name_;
  std::string program_;
  Tell tell_;
};

/// One task of the array: runs its share of the points in the queue file.
void run_array_element(const std::string& queue_path, Index element);

}  // namespace tilesim::sim
