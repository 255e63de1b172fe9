#include "sim/cli/progress.hpp"

#include <algorithm>
#include <utility>

#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr std::chrono::milliseconds kRedrawPeriod(100);
constexpr int kBarWidth = 24;

}  // namespace

ProgressBar::ProgressBar(const Console& console, std::chrono::milliseconds quiet)
    : console_(console), next_draw_(std::chrono::steady_clock::now() + quiet) {}

void ProgressBar::show(const std::string& task, double done) {
  done = done > 0 ? std::min(done, 1.0) : 0;
  const std::lock_guard lock(mutex_);
  if (console_.progress) console_.progress(task, done);
  if (!console_.is_terminal) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kRedrawPeriod;
  const std::string filled(static_cast<std::size_t>(done * kBarWidth), '#');
  console_.err(fmt::format("{}[{:<{}}] {:3.0f}% {:.46}", kEraseLine, filled, kBarWidth, 100 * done,
                           traces::printable(task)));
  drawn_ = true;
}

std::function<void(const std::string&, double)> ProgressBar::over_attempts() {
  return [this](const std::string& task, double done) {
    constexpr double kShareOfRest = 0.7;
    const auto reached = [&] { return attempt_began_ + (1 - attempt_began_) * kShareOfRest * attempt_done_; };
    if (done < attempt_done_) attempt_began_ = reached();
    attempt_done_ = done;
    show(task, reached());
  };
}

void ProgressBar::clear() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(drawn_, false)) console_.err(kEraseLine);
}

}  // namespace tilesim::sim
