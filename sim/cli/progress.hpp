#pragma once

#include <chrono>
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
  /// Call it before printing anything else.
  void clear();

 private:
  const Console& console_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
};

}  // namespace tilesim::sim
