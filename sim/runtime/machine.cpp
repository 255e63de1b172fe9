#include "sim/runtime/machine.hpp"

#include "sim/runtime/kernel.hpp"
#include "sim/runtime/main_memories.hpp"
#include "tiles/chip.hpp"

namespace tilesim::sim {
namespace {

/// Replicas run alike, so the trace shows the first in full and others only up to this many chips.
constexpr int kChipsTraced = 4;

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
  struct CloseVcd {
    void operator()(sc_core::sc_trace_file* file) const { sc_core::sc_close_vcd_trace_file(file); }
  };

  Kernel kernel;
  std::vector<std::vector<tiles::Stretch>> stretches;  ///< By stage.
  std::optional<exchange::Network> network;
  std::vector<std::unique_ptr<tiles::Chip>> chips;
  std::vector<MainMemoryTarget> main_memories;
  std::unique_ptr<sc_core::sc_trace_file, CloseVcd> vcd;

  void add_chip(const tiles::Chip::Setup& setup) {
    const int number = setup.position.chip;
    tiles::Chip& chip =
        *chips.emplace_back(std::make_unique<tiles::Chip>(fmt::format("chip_{}", number).c_str(), setup));
    if (network) chip.connect(*network);
    if (vcd && setup.sink != nullptr) trace_chip(vcd.get(), chip);
    if (chip.main_memory_socket() == nullptr) return;
    main_memories.push_back(make_main_memory(
        number, setup.target, setup.host != nullptr ? setup.loaded.allocation.peak_main_bytes : 0));
    chip.main_memory_socket()->bind(*main_memories.back().socket);
  }
};

Machine::Machine(const compiler::Executable& executable, const SessionOptions& options,
                 traces::EventSink& sink, tiles::Host* host)
    : modules_(std::make_unique<Modules>()) {
  const tiles::Target& target = executable.target;
  const int stages = static_cast<int>(executable.stages.size());
  const int chips = stages * executable.model.plan.replicas;
  if (!options.vcd_path.empty())
    modules_->vcd.reset(sc_core::sc_create_vcd_trace_file(options.vcd_path.c_str()));
  if (chips > 1) {
    modules_->network.emplace("links", exchange::Topology(target.links, std::max(chips, target.chips)),
                              target.links.setup, memory::Clock(target.clock));
  }
  std::vector<int> first_steps{0};
  for (const compiler::Stage& stage : executable.stages) {
    modules_->stretches.push_back(find_stretches(stage.loaded, target));
    first_steps.push_back(first_steps.back() + static_cast<int>(stage.loaded.program.steps.size()));
  }
  for (int chip = 0; chip < chips; ++chip) {
    const int stage = chip % stages;
    modules_->add_chip({target,
                        executable.stages[stage].loaded,
                        modules_->stretches[stage],
                        {chip, chip / stages, stage, options.seed},
                        stages,
                        chip < std::max(stages, kChipsTraced) ? &sink : nullptr,
                        first_steps[stage],
                        host,
                        main_memory_is_steady() && options.vcd_path.empty()});
  }
  // Ports can be used only once the kernel has elaborated them.
  sc_core::sc_get_curr_simcontext()->initialize(true);
}

Machine::~Machine() { modules_->kernel.make_current(); }

void Machine::run() {
  modules_->kernel.make_current();
  if (modules_->network) modules_->network->begin_run();
  for (const auto& chip : modules_->chips) chip->start();
  modules_->kernel.run();
  // One failure stalls the other chips, so it is told first.
  if (modules_->network) modules_->network->check();
  for (const auto& chip : modules_->chips) chip->check();
  for (const auto& chip : modules_->chips) chip->check_finished();
}

void Machine::measure(traces::Report& report) {
  const auto& chips = modules_->chips;
  report.cycles =
      (*std::ranges::max_element(chips, {}, [](const auto& chip) { return chip->path().total(); }))->path();
  report.chip_details.clear();
  for (const auto& chip : chips) {
    traces::ChipReport& times = report.chip_details.emplace_back(chip->times());
    times.bubble_cycles += report.cycles.total() - times.cycles.total();
  }
  if (modules_->network) modules_->network->measure(report);
}

void Machine::write(int chip, tiles::VariableId variable, memory::HostTensor tensor) {
  modules_->chips[chip]->datapath().write(variable, std::move(tensor));
}

memory::HostTensor Machine::read(int chip, tiles::VariableId variable) {
  return modules_->chips[chip]->datapath().read(variable);
}

}  // namespace tilesim::sim
