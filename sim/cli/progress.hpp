#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>

#include "sim/cli/cli.hpp"

namespace tilesim::sim {

/// One line on standard error, drawn only on a terminal and only once the work has proved slow.
class ProgressBar {
 public:
  explicit ProgressBar(const Console& console,
                       std::chrono::milliseconds quiet = std::chrono::milliseconds(300));
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  /// `done` is from 0 to 1. Any thread may call it, as often as it likes.
  void show(const std::string& task, double done);
  /// For work that may start again, as planning does: each start takes most of the bar that is left, so the
  /// bar only moves forward.
  std::function<void(const std::string& task, double done)> over_attempts();
  /// Call it before printing anything else.
  void clear();

 private:
  const Console& console_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
  double attempt_began_ = 0;
  double attempt_done_ = 0;
};

}  // namespace tilesim::sim
