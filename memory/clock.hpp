#pragma once

#include <cmath>
#include <systemc>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// Converts between cycles and the kernel's time. The period is rounded to the kernel's picoseconds, so
/// seconds are worked out from cycles, never from kernel time.
class Clock {
 public:
  explicit Clock(double hertz) : hertz_(hertz), period_(std::max<long long>(1, std::llround(1e12 / hertz))) {}

  double hertz() const { return hertz_; }
  sc_core::sc_time time_of(Cycles cycles) const {
    return sc_core::sc_time::from_value(checked_mul(cycles, period_));
  }
  sc_core::sc_time time_of_fraction(double cycles) const {
    return sc_core::sc_time::from_value(whole_cycles(cycles * static_cast<double>(period_)));
  }
  sc_core::sc_time time_to_move(Bytes bytes, double bytes_per_second) const {
    return time_of_fraction(static_cast<double>(bytes) / bytes_per_second * hertz_);
  }
  double cycles_in(const sc_core::sc_time& time) const {
    return static_cast<double>(time.value()) / static_cast<double>(period_);
  }
  /// The cycle at or after the kernel's time.
  Cycles now() const { return ceil_div(static_cast<Index>(sc_core::sc_time_stamp().value()), period_); }
  /// Suspends the calling process until that cycle starts.
  void wait_until(Cycles cycle) const {
    if (time_of(cycle) > sc_core::sc_time_stamp()) sc_core::wait(time_of(cycle) - sc_core::sc_time_stamp());
  }

 private:
  double hertz_;
  Index period_;
};

}  // namespace tilesim::memory
