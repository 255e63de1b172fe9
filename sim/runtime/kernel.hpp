#pragma once

#include <memory>

namespace sc_core {
class sc_simcontext;
}

namespace tilesim::sim {

/// A SystemC kernel of its own, so that one process can simulate many machines. The standard allows only one,
/// but the reference library keeps all its state in a context. Only one thread may simulate at a time.
class Kernel {
 public:
  Kernel();
  /// The modules must have been destroyed, with this kernel current.
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  /// Modules are built, run and destroyed in the current kernel.
  void make_current() const;

  /// Simulates until no event is left.
  void run() const;

 private:
  std::unique_ptr<sc_core::sc_simcontext> context_;
};

}  // namespace tilesim::sim
