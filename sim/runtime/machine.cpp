#include "sim/runtime/machine.hpp"

#include <mutex>

#include "sim/runtime/kernel.hpp"
#include "sim/runtime/link_patterns.hpp"
#include "sim/runtime/parts.hpp"
#include "tiles/chip.hpp"

namespace tilesim::sim {
namespace {

/// Replicas run alike, so the trace shows the first in full and others only up to this many chips.
constexpr int kChipsTraced = 4;

/// SystemC has one current kernel for the whole process.
std::unique_lock<std::recursive_mutex> lock_systemc() {
  static std::recursive_mutex in_use;
  return std::unique_lock(in_use);
}

void trace_chip(sc_core::sc_trace_file* file, const tiles::Chip& chip) {
  const tiles::ChipSignals& signals = chip.signals();
  const auto named = [&](std::string_view signal) { return fmt::format("{}.{}", chip.name(), signal); };
  sc_core::sc_trace(file, signals.step, named("step"));
  sc_core::sc_trace(file, signals.layer, named("layer"));
  sc_core::sc_trace(file, signals.live_tile_bytes, named("live_tile_bytes"));
  sc_core::sc_trace(file, signals.busy, named("tiles.busy"));
  sc_core::sc_trace(file, signals.stalled, named("tiles.stalled"));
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
  std::unique_ptr<exchange::NetworkInterface> network;
  exchange::ChipOrder order;
  tiles::JointSkips joint_skips;
  int chip_count = 1;
  bool shares_chips = false;
  std::vector<int> first_steps{0};                  ///< By stage.
  std::vector<std::unique_ptr<tiles::Chip>> chips;  ///< One for each stage if they are shared, else all.
  std::vector<ChipParts> parts;
  std::unique_ptr<sc_core::sc_trace_file, CloseVcd> vcd;

  const tiles::Chip& chip_at(int chip) const { return *chips[shares_chips ? order.program_on(chip) : chip]; }

  void add_network(const compiler::Executable& executable, bool may_share) {
    const tiles::Target& target = executable.target;
    exchange::Topology topology(target.links, std::max(chip_count, target.chips));
    const memory::Clock clock(target.clock);
    std::optional<LinkPatterns> found = may_share ? find_link_patterns(executable, order) : std::nullopt;
    shares_chips = found.has_value();
    if (found) {
      network = std::make_unique<exchange::SharedNetwork>("links", std::move(topology), found->patterns,
                                                          std::move(found->pattern_of), order,
                                                          target.links.setup, clock);
    } else {
      network = std::make_unique<exchange::Network>("links", std::move(topology), target.links.setup, clock);
    }
  }

  void add_chip(tiles::Chip::Setup setup) {
    const int number = setup.position.chip;
    const ChipParts& own =
        parts.emplace_back(make_parts(number, setup.target, setup.loaded.allocation, setup.host != nullptr));
    setup.is_steady = parts_are_steady(setup.target) && !vcd;
    setup.has_carrier = own.carrier != nullptr;
    if (setup.sink != nullptr) setup.waveform = vcd.get();
    tiles::Chip& chip =
        *chips.emplace_back(std::make_unique<tiles::Chip>(fmt::format("chip_{}", number).c_str(), setup));
    if (network) chip.connect(*network);
    if (setup.waveform != nullptr) trace_chip(setup.waveform, chip);
    if (own.main) chip.ports().main.bind(*own.main);
    if (own.shared) chip.ports().shared.bind(*own.shared);
    if (own.carrier) chip.ports().carrier.bind(*own.carrier);
  }
};

Machine::Machine(const compiler::Executable& executable, const SessionOptions& options,
                 traces::EventSink& sink, tiles::Host* host) {
  const auto lock = lock_systemc();
  modules_.reset(new Modules);
  const tiles::Target& target = executable.target;
  const graph::PlanOptions& plan = executable.model.plan;
  const exchange::ChipOrder order = modules_->order = {plan.programs(), plan.shards()};
  const int chips = modules_->chip_count = plan.chips();
  if (!options.vcd_path.empty())
    modules_->vcd.reset(sc_core::sc_create_vcd_trace_file(options.vcd_path.c_str()));
  if (chips > 1) modules_->add_network(executable, host == nullptr && plan.copies() >= options.share_from);
  std::vector<int>& first_steps = modules_->first_steps;
  for (const compiler::Stage& stage : executable.stages) {
    modules_->stretches.push_back(
        find_stretches(stage.loaded, target, needs_carrier(target, stage.loaded.allocation)));
    first_steps.push_back(first_steps.back() + static_cast<int>(stage.loaded.program.steps.size()));
  }
  for (int chip = 0; chip < chips; ++chip) {
    const int stage = order.program_on(chip);
    const int copy = order.copy_on(chip);
    if (modules_->shares_chips && copy > 0) continue;
    modules_->add_chip(
        {target,
         executable.stages[stage].loaded,
         modules_->stretches[stage],
         {.chip = chip, .replica = copy, .stage = stage, .seed = options.seed, .shards = order.shards},
         order,
         modules_->joint_skips,
         options.traced_pipeline_turns,
         copy == 0 || chip < kChipsTraced ? &sink : nullptr,
         first_steps[stage],
         host});
  }
  // Ports can be used only once the kernel has elaborated them.
  sc_core::sc_get_curr_simcontext()->initialize(true);
}

void Machine::Dismantle::operator()(Modules* modules) const {
  const auto lock = lock_systemc();
  modules->kernel.make_current();
  delete modules;
}

void Machine::run() {
  const auto lock = lock_systemc();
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
  const auto lock = lock_systemc();
  modules_->kernel.make_current();
  const auto& chips = modules_->chips;
  report.cycles =
      (*std::ranges::max_element(chips, {}, [](const auto& chip) { return chip->path().total(); }))->path();
  report.chip_details.clear();
  report.simulated_events = 0;
  for (const auto& chip : chips) report.simulated_events += chip->events();
  const exchange::ChipOrder& order = modules_->order;
  for (int stage = 0; stage < order.programs; ++stage) {
    for (const auto& [step, cycles] : modules_->chip_at(order.chip(0, stage)).engine_cycles())
      report.steps[modules_->first_steps[stage] + step].engine_cycles = cycles;
  }
  for (int chip = 0; chip < modules_->chip_count; ++chip) {
    traces::ChipReport& times = report.chip_details.emplace_back(modules_->chip_at(chip).times());
    times.replica = order.copy_on(chip) / order.shards;
    times.bubble_cycles += report.cycles.total() - times.cycles.total();
  }
  if (modules_->network) modules_->network->measure(report);
}

void Machine::write(int program, int copy, tiles::VariableId variable, const memory::HostTensor& tensor) {
  modules_->chips[modules_->order.chip(copy, program)]->datapath().write_sets(variable, tensor);
}

memory::HostTensor Machine::read(int program, int copy, tiles::VariableId variable) {
  return modules_->chips[modules_->order.chip(copy, program)]->datapath().read(variable);
}

}  // namespace tilesim::sim
