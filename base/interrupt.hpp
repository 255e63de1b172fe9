#pragma once

#include <chrono>
#include <stop_token>

namespace tilesim {

/// While it lives, a stop request on the token ends the process's work at its next check_interrupt().
class Interruptible {
 public:
  explicit Interruptible(std::stop_token token);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();
};

/// Throws std::runtime_error once a stop has been requested. Cheap enough for every turn of a long loop.
void check_interrupt();

/// Sleeps, and checks for an interrupt meanwhile.
void pause_for(std::chrono::milliseconds duration);

}  // namespace tilesim
