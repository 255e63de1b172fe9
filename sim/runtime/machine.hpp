#pragma once

#include <memory>

#include "compiler/executable.hpp"
#include "sim/runtime/session.hpp"
#include "tiles/host.hpp"

namespace tilesim::sim {

/// The SystemC modules that run an executable: chips, each with its main memory, and the links between
/// them. Where many chips run a program alike and values are off, the first stands for all. Threads that have
/// a machine each take turns at simulating.
class Machine {
 public:
  /// Without a host, values are off.
  Machine(const compiler::Executable& executable, const SessionOptions& options, traces::EventSink& sink,
          tiles::Host* host);

  /// Runs every chip's program once.
  void run();

  /// Writes the last run's critical path, and what each chip and link did.
  void measure(traces::Report& report);

  void write(int program, int copy, tiles::VariableId variable, const memory::HostTensor& tensor);
  memory::HostTensor read(int program, int copy, tiles::VariableId variable);

 private:
  struct Modules;
  struct Dismantle {
    void operator()(Modules* modules) const;
  };
  std::unique_ptr<Modules, Dismantle> modules_;
};

}  // namespace tilesim::sim
