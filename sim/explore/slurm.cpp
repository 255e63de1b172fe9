#include "sim/explore/slurm.hpp"

#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "sim/explore/fingerprint.hpp"
#include "traces/findings_writers.hpp"

namespace tilesim::sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanGoal, chips, global_batch, max_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Point, model, arch, settings, shapes, op_packages, search, prompt, new_tokens)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PointTask, point, outcome_path)

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using traces::shell_word;

struct Reply {
  bool succeeded = false;
  std::string text;  ///< Standard output and standard error.
};

Reply call(std::vector<std::string> words) {
  std::ranges::transform(words, words.begin(), shell_word);
  FILE* pipe = popen((join(words, " ") + " 2>&1 </dev/null").c_str(), "r");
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

/// The lines that start with a job's number, without any warnings around them.
std::vector<std::string> job_numbers(const Reply& reply) {
  std::vector<std::string> numbers;
  for (const std::string& line : split(reply.text, '\n')) {
    const std::string digits = line.substr(0, line.find_first_not_of("0123456789"));
    if (!digits.empty()) numbers.push_back(digits);
  }
  return numbers;
}

Index largest_array() {
  const Reply reply = call({"scontrol", "show", "config"});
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

SlurmArray::SlurmArray(const std::string& folder, Tell tell)
    : folder_(fs::weakly_canonical(fs::absolute(folder))),
      job_name_("tilesim-" + digest(folder_).substr(0, 12)),
      tell_(std::move(tell)) {
  call({"sbatch", "--version"});
}

bool SlurmArray::is_queued() const {
  // A busy controller drops a request now and then.
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    const Reply reply = call({"squeue", "--noheader", "--all", "--format=%F", "--name=" + job_name_});
    if (reply.succeeded) return !job_numbers(reply).empty();
    if (attempt == kAttempts)
      throw std::runtime_error("squeue failed; finished points are kept: " + reply.text);
    std::this_thread::sleep_for(attempt * 1s);
  }
}

void SlurmArray::await(const std::function<void()>& meanwhile) const {
  for (auto pause = 500ms; is_queued(); pause = std::min<std::chrono::milliseconds>(pause * 11 / 10, 20s)) {
    meanwhile();
    std::this_thread::sleep_for(pause);
  }
}

void SlurmArray::await_earlier() const {
  if (!is_queued()) return;
  tell_(fmt::format("waiting for an earlier job of this sweep; 'scancel --name {}' ends it", job_name_));
  await([] {});
}

std::string SlurmArray::submit(Index elements, const std::vector<std::string>& sbatch_options,
                               Index jobs) const {
  const std::string script = folder_ + "/job.sh";
  write_file(script, fmt::format("#!/bin/sh\nexec {} sweep-task {} \"$SLURM_ARRAY_TASK_ID\"\n",
                                 shell_word(fs::read_symlink("/proc/self/exe").string()),
                                 shell_word(folder_ + "/queue.json")));
  std::vector<std::string> words{"sbatch", "--chdir=" + folder_, "--output=task-%A_%a.log"};
  words.insert(words.end(), sbatch_options.begin(), sbatch_options.end());
  // The last of two equal options holds, and collecting depends on these.
  words.insert(
      words.end(),
      {"--parsable", "--job-name=" + job_name_,
       fmt::format("--array=0-{}{}", elements - 1, jobs > 0 ? fmt::format("%{}", jobs) : ""), script});
  const Reply reply = call(words);
  const std::vector<std::string> numbers = job_numbers(reply);
  if (!reply.succeeded || numbers.empty())
    refuse("Slurm rejected the job; finished points are kept\n{}", reply.text);
  return numbers.back();
}

std::map<std::string, std::string> SlurmArray::run(const Batch& batch,
                                                   const std::vector<std::string>& sbatch_options, Index jobs,
                                                   const BatchProgress& progress) const {
  const Index count = std::ssize(batch.tasks);
  const Index elements = std::min(count, largest_array());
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

  // A network file system may show another node's file late.
  constexpr int kSecondsOfGrace = 5;
  for (int waited = 0; waited < kSecondsOfGrace && count_ended(batch) < count; ++waited)
    std::this_thread::sleep_for(1s);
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
