#include "sim/runtime/machine.hpp"

#include "memory/main_memory.hpp"
#include "sim/runtime/kernel.hpp"
#include "tiles/chip.hpp"

namespace tilesim::sim {
namespace {

struct CloseVcd {
  void operator()(sc_core::sc_trace_file* file) const { sc_core::sc_close_vcd_trace_file(file); }
};

void trace_chip(sc_core::sc_trace_file* file, const tiles::Chip& chip) {
  const tiles::ChipSignals& signals = chip.signals();
  const auto named = [&](std::string_view signal) { return fmt::format("{}.{}", chip.name(), signal); };
  sc_core::sc_trace(file, signals.step, named("step"));
  sc_core::sc_trace(file, signals.layer, named("layer"));
  sc_core::sc_trace(file, signals.live_tile_bytes, named("live_tile_bytes"));
  for (std::size_t activity = 0; activity < signals.activity.size(); ++activity) {
    sc_core::sc_trace(file, signals.activity[activity], named(traces::kActivityNames[activity]));
  }
}

}  // namespace

struct Machine::Modules {
  Kernel kernel;
  std::unique_ptr<tiles::Chip> chip;
  std::unique_ptr<memory::MainMemory> main_memory;
  std::unique_ptr<sc_core::sc_trace_file, CloseVcd> vcd;
};

Machine::Machine(const Executable& executable, const SessionOptions& options, traces::EventSink& sink,
                 tiles::Host* host)
    : modules_(std::make_unique<Modules>()) {
  const tiles::Target& target = executable.target;
  const tiles::LoadedProgram& loaded = executable.stages.front().loaded;
  modules_->chip = std::make_unique<tiles::Chip>(
      "chip_0", tiles::Chip::Setup{target, loaded, {.seed = options.seed}, sink, 0, host});
  modules_->main_memory =
      std::make_unique<memory::MainMemory>("main_memory_0", target.main, memory::Clock(target.clock),
                                           host != nullptr ? loaded.allocation.peak_main_bytes : 0);
  modules_->chip->main_memory_socket().bind(modules_->main_memory->socket);
  if (!options.vcd_path.empty()) {
    modules_->vcd.reset(sc_core::sc_create_vcd_trace_file(options.vcd_path.c_str()));
    trace_chip(modules_->vcd.get(), *modules_->chip);
  }
  // Ports can be used only once the kernel has elaborated them.
  sc_core::sc_get_curr_simcontext()->initialize(true);
}

Machine::~Machine() { modules_->kernel.make_current(); }

void Machine::run() {
  modules_->kernel.make_current();
  modules_->chip->start();
  sc_core::sc_start();
  modules_->chip->check_finished();
}

void Machine::write(tiles::VariableId variable, memory::HostTensor tensor) {
  modules_->chip->datapath().write(variable, std::move(tensor));
}

memory::HostTensor Machine::read(tiles::VariableId variable) {
  return modules_->chip->datapath().read(variable);
}

}  // namespace tilesim::sim
