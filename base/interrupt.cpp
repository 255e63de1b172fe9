#include "base/interrupt.hpp"

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace tilesim {
namespace {

std::stop_token watched_token;

}  // namespace

Interruptible::Interruptible(std::stop_token token) { watched_token = std::move(token); }

Interruptible::~Interruptible() { watched_token = {}; }

void check_interrupt() {
  if (watched_token.stop_requested()) throw std::runtime_error("interrupted");
}

void pause_for(std::chrono::milliseconds duration) {
  constexpr std::chrono::milliseconds kCheckPeriod(50);
  for (; duration.count() > 0; duration -= kCheckPeriod) {
    std::this_thread::sleep_for(std::min(duration, kCheckPeriod));
    check_interrupt();
  }
}

}  // namespace tilesim
