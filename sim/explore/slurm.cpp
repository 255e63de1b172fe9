#include "sim/explore/slurm.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "sim/explore/fingerprint.hpp"
#include "traces/findings_writers.hpp"

namespace tilesim::sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanGoal, chips, global_batch, max_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Point, model, arch, settings, shapes, op_packages, search, prompt,
                                   new_tokens)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PointTask, point, outcome_path)

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using traces::shell_word;

/// Names the clusters that the folder's job went to, if not to the local one.
constexpr const char* kClustersFile = "/clusters";

struct Reply {
  bool succeeded = false;
  std::string text;  ///< Standard output and standard error.
};

Reply call(std::vector<std::string> words) {
  std::ranges::transform(words, words.begin(), shell_word);
  // The user's defaults for squeue would hide jobs, or change what it prints.
  std::string command = "env";
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string setting = *entry;
    if (setting.starts_with("SQUEUE_")) command += " -u " + shell_word(setting.substr(0, setting.find('=')));
  }
  FILE* pipe = popen(fmt::format("{} {} 2>&1 </dev/null", command, join(words, " ")).c_str(), "r");
  if (pipe == nullptr) throw std::system_error(errno, std::generic_category(), "cannot run " + words.front());
  std::string text;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) text += static_cast<char>(letter);
  const int status = pclose(pipe);
  constexpr int kNotFound = 127;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNotFound)
    refuse("--slurm needs {}, which is not on the PATH; run this on a node that can submit jobs",
           words.front());
  text.erase(text.find_last_not_of('\n') + 1);
  return {status == 0, text};
}

/// The fields of the lines that start with a job's number, without any warnings and headings around them.
std::vector<std::vector<std::string>> job_lines(const Reply& reply) {
  std::vector<std::vector<std::string>> lines;
  for (const std::string& line : split(reply.text, '\n')) {
    if (line.find_first_of("0123456789") == 0) lines.push_back(split(line, ';'));
  }
  return lines;
}

/// Where sbatch will send the job, if not to the local cluster.
std::string clusters_asked(const std::vector<std::string>& sbatch_options) {
  const char* usual = std::getenv("SBATCH_CLUSTERS");
  std::string clusters = usual != nullptr ? usual : "";
  for (const std::string& option : sbatch_options) {
    if (option.starts_with("--clusters=") || option.starts_with("--cluster="))
      clusters = option.substr(option.find('=') + 1);
    if (option.starts_with("-M")) clusters = trim(option.substr(2));
  }
  return clusters;
}

Index largest_array(const std::string& clusters) {
  // scontrol asks one cluster.
  const std::string first = clusters == "all" ? "" : clusters.substr(0, clusters.find(','));
  std::vector<std::string> words{"scontrol", "show", "config"};
  if (!first.empty()) words.insert(words.begin() + 1, "--clusters=" + first);
  const Reply reply = call(words);
  if (!reply.succeeded)
    throw std::runtime_error("scontrol cannot read the cluster's settings: " + reply.text);
  Index largest = kMostSweepPoints;
  for (const std::string key : {"MaxArraySize", "max_array_tasks"}) {
    const auto at = reply.text.find(key);
    if (at != std::string::npos)
      largest = std::min<Index>(largest, std::stol(reply.text.substr(reply.text.find('=', at) + 1)));
  }
  if (largest < 1) refuse("--slurm needs job arrays, and this cluster's MaxArraySize is 0");
  return largest;
}

Index count_ended(const Batch& batch) {
  return std::ranges::count_if(batch.tasks,
                               [](const PointTask& task) { return fs::exists(task.outcome_path); });
}

}  // namespace

SlurmArray::SlurmArray(const std::string& folder, const std::string& program, Tell tell)
    : folder_(fs::weakly_canonical(fs::absolute(folder))),
      job_name_("tilesim-" + digest(folder_).substr(0, 12)),
      program_(fs::canonical(program)),
      tell_(std::move(tell)) {
  call({"sbatch", "--version"});
}

std::vector<SlurmTask> SlurmArray::tasks(bool ended_too) const {
  std::vector<std::string> words{"squeue", "--noheader", "--all", "--format=%F;%T;%r", "--name=" + job_name_};
  if (ended_too) words.emplace_back("--states=all");
  if (const std::string path = folder_ + kClustersFile; fs::exists(path))
    words.push_back("--clusters=" + read_file(path, kKiB));
  // A busy controller drops a request now and then.
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    const Reply reply = call(words);
    if (reply.succeeded) {
      std::vector<SlurmTask> found;
      for (std::vector<std::string> fields : job_lines(reply)) {
        fields.resize(3);
        found.push_back({fields[0], fields[1], fields[2]});
      }
      return found;
    }
    if (attempt == kAttempts)
      throw std::runtime_error("squeue failed; finished points are kept: " + reply.text);
    pause_for(attempt * 1s);
  }
}

void SlurmArray::await(const std::function<void()>& meanwhile) const {
  // These pass by themselves.
  std::set<std::string> known{"", "None", "Priority", "Resources", "JobArrayTaskLimit"};
  for (auto pause = 500ms;; pause = std::min<std::chrono::milliseconds>(pause * 11 / 10, 20s)) {
    const std::vector<SlurmTask> queued = tasks();
    if (queued.empty()) return;
    for (const SlurmTask& task : queued) {
      if (task.state == "PENDING" && known.insert(task.reason).second)
        tell_(fmt::format("Slurm job {} is waiting, for the reason {}", task.job, task.reason));
    }
    meanwhile();
    pause_for(pause);
  }
}

/// A network file system may show another node's file late: NFS remembers for up to a minute that one is
/// missing.
void SlurmArray::await_results(const Batch& batch, const std::string& job) const {
  const auto are_missing = [&] { return count_ended(batch) < std::ssize(batch.tasks); };
  if (!are_missing()) return;
  const bool any_failed = std::ranges::any_of(
      tasks(true), [&](const SlurmTask& task) { return task.job == job && task.state != "COMPLETED"; });
  constexpr int kUsualDelay = 5;
  constexpr int kLongestDelay = 90;
  for (int waited = 0; waited < (any_failed ? kUsualDelay : kLongestDelay) && are_missing(); ++waited) {
    if (waited == kUsualDelay)
      tell_(fmt::format("the job has ended; waiting up to {} s for the file system to show its results",
                        kLongestDelay));
    pause_for(1s);
  }
}

void SlurmArray::await_earlier() const {
  if (tasks().empty()) return;
  tell_(fmt::format("waiting for an earlier job of this sweep; 'scancel --name {}' ends it", job_name_));
  await([] {});
}

std::string SlurmArray::submit(Index elements, const std::vector<std::string>& sbatch_options,
                               Index jobs) const {
  const std::string script = folder_ + "/job.sh";
  write_file(script, fmt::format("#!/bin/sh\nexec {} sweep-task {} \"$SLURM_ARRAY_TASK_ID\"\n",
                                 shell_word(program_), shell_word(folder_ + "/queue.json")));
  std::vector<std::string> words{"sbatch", "--chdir=" + folder_, "--output=task-%A_%a.log"};
  words.insert(words.end(), sbatch_options.begin(), sbatch_options.end());
  // The last of two equal options holds, and collecting depends on these.
  words.insert(
      words.end(),
      {"--parsable", "--job-name=" + job_name_,
       fmt::format("--array=0-{}{}", elements - 1, jobs > 0 ? fmt::format("%{}", jobs) : ""), script});
  const Reply reply = call(words);
  if (!reply.succeeded) refuse("Slurm rejected the job; finished points are kept\n{}", reply.text);
  // The reply is NUMBER or NUMBER;CLUSTER, and under --quiet nothing.
  const std::vector<std::vector<std::string>> lines = job_lines(reply);
  const std::string clusters = clusters_asked(sbatch_options);
  fs::remove(folder_ + kClustersFile);
  if (!clusters.empty())
    write_file(folder_ + kClustersFile,
               !lines.empty() && lines.back().size() > 1 ? lines.back()[1] : clusters);
  if (!lines.empty()) return lines.back()[0];
  const std::vector<SlurmTask> all = tasks(true);
  const auto order = [](const SlurmTask& task) { return std::pair(task.job.size(), task.job); };
  return all.empty() ? job_name_ : std::ranges::max(all, {}, order).job;
}

std::map<std::string, std::string> SlurmArray::run(const Batch& batch,
                                                   const std::vector<std::string>& sbatch_options, Index jobs,
                                                   const BatchProgress& progress) const {
  const Index count = std::ssize(batch.tasks);
  const Index elements = std::min(count, largest_array(clusters_asked(sbatch_options)));
  fs::create_directories(folder_);
  const nlohmann::json queue{{"directory", fs::current_path().string()},
                             {"elements", elements},
                             {"time_limit", batch.time_limit},
                             {"tasks", batch.tasks}};
  write_file(folder_ + "/queue.json", queue.dump());
  const std::string job = submit(elements, sbatch_options, jobs);
  tell_(fmt::format("Slurm job {} has {} tasks; it goes on after Ctrl-C, and the same command collects it",
                    job, elements));
  await([&] { progress(count_ended(batch)); });
  await_results(batch, job);
  std::map<std::string, std::string> lost;
  for (Index task = 0; task < count; ++task) {
    const std::string& path = batch.tasks[task].outcome_path;
    if (fs::exists(path)) continue;
    lost[path] =
        fmt::format("Slurm task {0}_{1} was lost: it ended without this result; see {2}/task-{0}_{1}.log",
                    job, task % elements, folder_);
  }
  return lost;
}

void run_array_element(const std::string& queue_path, Index element) {
  Batch share;
  try {
    const auto queue = nlohmann::json::parse(read_file(queue_path, kGiB));
    const Index elements = std::max(1, queue.at("elements").get<int>());
    if (element < 0 || element >= elements) refuse("{} has the tasks 0 to {}", queue_path, elements - 1);
    fs::current_path(queue.at("directory").get<std::string>());
    share.time_limit = queue.at("time_limit");
    for (std::size_t at = element; at < queue.at("tasks").size(); at += elements) {
      PointTask task = queue.at("tasks").at(at);
      if (!fs::exists(task.outcome_path))
        share.tasks.push_back(std::move(task));  // Slurm may run a task again.
    }
  } catch (const nlohmann::json::exception& error) {
    refuse("{}: not the queue of a sweep: {}", queue_path, error.what());
  }
  // Points have the task's own processors, not all of the node's.
  const char* processors = std::getenv("SLURM_CPUS_PER_TASK");
  setenv("TILESIM_THREADS", processors != nullptr ? processors : "1", 0);
  run_in_processes(share, 1, [](Index /*ended*/) {});
}

}  // namespace tilesim::sim
