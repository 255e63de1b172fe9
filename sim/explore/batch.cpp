#include "sim/explore/batch.hpp"

#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <map>

#include "base/file.hpp"
#include "base/interrupt.hpp"
#include "sim/explore/point.hpp"

namespace tilesim::sim {
namespace {

void keep_outcome(const PointTask& task, const traces::Outcome& outcome) {
  replace_file(task.outcome_path, traces::outcome_json(outcome));
}

void end_process_after(double seconds) {
  const auto microseconds = static_cast<Index>(std::ceil(seconds * 1e6));
  const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  std::signal(SIGALRM, SIG_DFL);
  setitimer(ITIMER_REAL, &timer, nullptr);
}

/// The child exits with 0 once it has kept its outcome, and else with the cause of the failed write.
pid_t start_task(const PointTask& task, double time_limit, bool shares_cores) {
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (shares_cores) setenv("TILESIM_THREADS", "1", 0);
  end_process_after(time_limit);
  try {
    keep_outcome(task, run_point(task.point));
  } catch (const std::system_error& error) {
    _exit(error.code().value() != 0 ? error.code().value() : EIO);
  } catch (...) {
    _exit(EIO);
  }
  _exit(0);
}

void finish_task(const PointTask& task, int status, double time_limit) {
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) == 0) return;
    throw std::system_error(WEXITSTATUS(status), std::generic_category(),
                            "cannot write " + task.outcome_path);
  }
  const int signal = WTERMSIG(status);
  keep_outcome(task, {traces::PointStatus::Failed,
                      signal == SIGALRM ? fmt::format("it passed the time limit of {} s", time_limit)
                                        : fmt::format("its process was ended: {}", strsignal(signal))});
}

/// Waits only for its own, because a program that calls a sweep may have other children. Those that are left
/// after an exception are ended.
class RunningTasks {
 public:
  RunningTasks() = default;
  RunningTasks(const RunningTasks&) = delete;
  RunningTasks& operator=(const RunningTasks&) = delete;
  ~RunningTasks() {
    for (const auto& entry : tasks_) kill(entry.first, SIGKILL);
    for (const auto& entry : tasks_) waitpid(entry.first, nullptr, 0);
  }

  Index count() const { return std::ssize(tasks_); }
  void add(pid_t child, const PointTask& task) { tasks_[child] = &task; }

  /// A task whose process has ended, and that process's status.
  std::pair<const PointTask*, int> await_one() {
    for (;; pause_for(std::chrono::milliseconds(1))) {
      for (auto entry = tasks_.begin(); entry != tasks_.end(); ++entry) {
        int status = 0;
        const pid_t ended = waitpid(entry->first, &status, WNOHANG);
        if (ended == 0) continue;
        const int error = errno;
        const PointTask* task = tasks_.extract(entry).mapped();
        if (ended < 0) throw std::system_error(error, std::generic_category(), "cannot wait for a point");
        return {task, status};
      }
    }
  }

 private:
  std::map<pid_t, const PointTask*> tasks_;
};

}  // namespace

void run_in_processes(const Batch& batch, Index jobs, const BatchProgress& progress) {
  RunningTasks running;
  auto next = batch.tasks.begin();
  for (Index ended = 0; ended < std::ssize(batch.tasks);) {
    for (; next != batch.tasks.end() && running.count() < jobs; ++next)
      running.add(start_task(*next, batch.time_limit, jobs > 1), *next);
    const auto [task, status] = running.await_one();
    finish_task(*task, status, batch.time_limit);
    progress(++ended);
  }
}

}  // namespace tilesim::sim
