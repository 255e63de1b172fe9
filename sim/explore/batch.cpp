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

}  // namespace

void run_in_processes(const Batch& batch, Index jobs, const BatchProgress& progress) {
  std::map<pid_t, const PointTask*> running;
  auto next = batch.tasks.begin();
  for (Index ended = 0; ended < std::ssize(batch.tasks);) {
    for (; next != batch.tasks.end() && std::ssize(running) < jobs; ++next)
      running[start_task(*next, batch.time_limit, jobs > 1)] = &*next;
    int status = 0;
    const pid_t child = wait(&status);
    if (child < 0 && errno != EINTR)
      throw std::system_error(errno, std::generic_category(), "cannot wait for a point");
    if (const auto task = running.extract(child)) {
      finish_task(*task.mapped(), status, batch.time_limit);
      progress(++ended);
    }
  }
}

}  // namespace tilesim::sim
