#pragma once

#include <functional>
#include <systemc>

namespace tilesim::testing {

/// Runs a function as a SystemC thread, from time 0.
class Thread : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Thread);
  Thread(const sc_core::sc_module_name& name, std::function<void()> body)
      : sc_module(name), body_(std::move(body)) {
    SC_THREAD(run);
  }

  /// When the function returned.
  double nanoseconds() const { return ended_.to_seconds() * 1e9; }

 private:
  void run() {
    body_();
    ended_ = sc_core::sc_time_stamp();
  }

  std::function<void()> body_;
  sc_core::sc_time ended_;
};

}  // namespace tilesim::testing
