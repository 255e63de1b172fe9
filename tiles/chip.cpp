#include "tiles/chip.hpp"

namespace tilesim::tiles {

using traces::Activity;
using traces::Engine;

Chip::Chip(const sc_core::sc_module_name& name, const Setup& setup)
    : sc_module(name),
      setup_(setup),
      program_(setup.loaded.program),
      clock_(setup.target.clock),
      fabric_("fabric", setup.target.fabric),
      dma_("dma", setup.target.dma, clock_, setup.host != nullptr),
      datapath_(setup.loaded, ports_),
      in_flight_(program_.steps.size()) {
  const bool values = setup.host != nullptr;
  for (int tile = 0; setup.has_tiles && tile < setup.target.tiles.count; ++tile) {
    tiles_.push_back(
        std::make_unique<Tile>(fmt::format("tile_{}", tile).c_str(), values ? setup.target.tcm.size : 0));
    // Binding a multi-port takes time in the square of its size, and only values pass through these.
    if (!values) continue;
    ports_.tiles.bind(*tiles_.back());
    fabric_.tiles.bind(tiles_.back()->tcm());
  }
  ports_.fabric.bind(fabric_);
  ports_.dma.bind(dma_);

  // Codelets run on this process's stack.
  constexpr std::size_t kStackBytes = 4 * kMiB;
  SC_THREAD(serve);
  set_stack_size(kStackBytes);
}

void Chip::start() {
  running_ = true;
  go_.notify(sc_core::SC_ZERO_TIME);
}

void Chip::check_finished() const {
  if (failure_) std::rethrow_exception(failure_);
  if (!running_) return;
  throw std::runtime_error(
      fmt::format("the simulation stalled with work left: chip {} waits at step {}, '{}'",
                  setup_.position.chip, step_, program_.steps[step_].name));
}

void Chip::serve() {
  for (;;) {
    while (!running_) wait(go_);
    try {
      run_steps();
    } catch (const sc_core::sc_unwind_exception&) {
      throw;
    } catch (...) {
      failure_ = std::current_exception();
    }
    running_ = false;
  }
}

void Chip::run_steps() {
  run_start_ = clock_.now();
  for (step_ = 0; step_ < std::ssize(program_.steps); ++step_) {
    if (setup_.host != nullptr) datapath_.poison_newborns(step_);
    std::visit([this](const auto& action) { perform(action); }, program_.steps[step_].action);
  }
  show(std::nullopt);
  ++setup_.position.step;
}

void Chip::show(std::optional<Activity> activity) {
  signals_.activity = {};
  if (!activity) return;
  signals_.activity[static_cast<std::size_t>(*activity)] = true;
  signals_.step = step_;
  signals_.layer = program_.steps[step_].layer;
  signals_.live_tile_bytes = setup_.loaded.allocation.live_tile_bytes[step_];
}

void Chip::record(int step, Engine engine, Activity activity, Cycles began) {
  if (clock_.now() == began) return;
  setup_.sink.record({setup_.position.chip, setup_.first_step + step, engine, activity, began - run_start_,
                      clock_.now() - began});
}

void Chip::spend(Activity activity, Cycles cycles) {
  if (cycles == 0) return;
  const Cycles began = clock_.now();
  show(activity);
  clock_.wait_until(began + cycles);
  record(step_, Engine::Tiles, activity, began);
}

void Chip::perform(const Exchange& exchange) {
  const exchange::ExchangeTime delay = ports_.fabric->delay(price().ports);
  spend(Activity::Sync, delay.sync);
  if (setup_.host != nullptr) datapath_.move(exchange.fills, exchange.transfers, setup_.position.counters);
  spend(Activity::Exchange, price().tile_cycles + delay.transfer);
}

void Chip::perform(const ComputeSet& set) {
  if (setup_.host != nullptr) datapath_.compute(set, setup_.position, price().tile_cycles);
  spend(Activity::Compute, price().tile_cycles);
}

void Chip::perform(const DmaStart& dma) {
  spend(Activity::Exchange, price().tile_cycles);
  const Transfer& first = dma.transfers.front();
  const bool to_main = program_.variables[first.destination].space == memory::Space::Main;
  const VariableId far = to_main ? first.destination : first.source;
  ++in_flight_[step_];
  const auto land = [this, &dma, step = step_, counters = setup_.position.counters](Cycles began) {
    if (setup_.host != nullptr) datapath_.move(dma.fills, dma.transfers, counters);
    record(step, Engine::Dma, Activity::Dma, began);
    --in_flight_[step];
  };
  ports_.dma->start({to_main, setup_.loaded.allocation.addresses[far].front(),
                     cell_bytes(program_.variables[far]).front(), price().bus_bytes, land});
}

void Chip::perform(const Wait& wait) {
  const Cycles began = clock_.now();
  show(Activity::Dma);
  while (in_flight_[wait.step] > 0) {
    ports_.dma->check();
    sc_core::wait(ports_.dma->progress());
  }
  clock_.wait_until(clock_.now());
  record(step_, Engine::Tiles, Activity::Dma, began);
}

void Chip::perform(const HostWrite& write) {
  if (setup_.host != nullptr)
    datapath_.write(write.variable, setup_.host->provide(write.stream, setup_.position));
}

void Chip::perform(const HostRead& read) {
  if (setup_.host != nullptr) setup_.host->receive(read.stream, setup_.position, datapath_.read(read));
}

void Chip::perform(const LoopBegin& /*loop*/) {
  open_loops_.push_back(step_);
  setup_.position.counters.push_back(0);
}

void Chip::perform(const LoopEnd& /*loop*/) {
  if (++setup_.position.counters.back() <
      std::get<LoopBegin>(program_.steps[open_loops_.back()].action).count) {
    step_ = open_loops_.back();
  } else {
    open_loops_.pop_back();
    setup_.position.counters.pop_back();
  }
}

}  // namespace tilesim::tiles
