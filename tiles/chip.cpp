// The chip's modules, and its walk through a program. chip_transfers.cpp holds what runs beside the tiles,
// and chip_loops.cpp the loops.
#include "tiles/chip.hpp"

#include "base/interrupt.hpp"
#include "tiles/addresses.hpp"
#include "tiles/messages.hpp"

namespace tilesim::tiles {

using traces::Activity;
using traces::Engine;

namespace {

/// Flows alone probe the fabric, and are no program for the runtime to start.
bool is_launched(const Program& program) {
  return std::ranges::any_of(program.steps, [](const Step& step) {
    const auto* exchange = std::get_if<Exchange>(&step.action);
    return exchange == nullptr || exchange->flows.empty();
  });
}

}  // namespace

Chip::Chip(const sc_core::sc_module_name& name, const Setup& setup)
    : sc_module(name),
      setup_(setup),
      program_(setup.loaded.program),
      clock_(setup.target.clock),
      fabric_("exchange") {
  const bool values = setup.host != nullptr;
  // Without values, the first chip's tiles stand for those of all.
  if (values || setup.position.chip == 0) add_tiles();
  ports_.fabric.bind(fabric_);
  if (setup.loaded.allocation.uses_dma())
    ports_.dma.bind(dma_.emplace("dma", setup.target.dma, clock_, setup.has_carrier, setup.waveform));
  if (setup.waveform != nullptr) fabric_gauge_.emplace("fabric", setup.waveform);
  if (setup.sink != nullptr)
    log_.emplace(program_, *setup.sink, setup.position.chip, setup.first_step, setup.traced_pipeline_turns);
  if (values) datapath_.emplace(setup.loaded, ports_);

  // Codelets run on this process's stack.
  constexpr std::size_t kStackBytes = 4 * kMiB;
  constexpr std::size_t kStackBytesWithoutValues = 256 * kKiB;
  SC_THREAD(serve);
  set_stack_size(values ? kStackBytes : kStackBytesWithoutValues);
}

void Chip::add_tiles() {
  const bool values = setup_.host != nullptr;
  for (int tile = 0; tile < setup_.target.tiles.count; ++tile) {
    tiles_.push_back(
        std::make_unique<Tile>(fmt::format("tile_{}", tile).c_str(), values ? setup_.target.tcm.size : 0));
    // Binding a multi-port takes time in the square of its size, and only values pass through these.
    if (!values) continue;
    ports_.tiles.bind(*tiles_.back());
    fabric_.tiles.bind(tiles_.back()->tcm());
  }
}

void Chip::start() {
  running_ = true;
  go_.notify(sc_core::SC_ZERO_TIME);
}

void Chip::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Chip::check_finished() const {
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
  times_ = {setup_.position.replica, setup_.position.stage};
  engine_cycles_.clear();
  path_ = skipped_jointly_ = {};
  events_ = 0;
  step_ = 0;
  if (is_launched(program_)) spend(Activity::Sync, setup_.target.launch_latency);
  for (; step_ < std::ssize(program_.steps); ++step_) {
    if (const Stretch& stretch = setup_.stretches[step_];
        setup_.sink == nullptr && !datapath_ && stretch.end > step_) {
      times_.cycles += stretch.cycles;
      path_ += stretch.cycles;
      step_ = stretch.end - 1;
      continue;
    }
    check_interrupt();
    ++events_;
    if (datapath_) datapath_->poison_newborns(step_);
    std::visit([this](const auto& action) { perform(action); }, program_.steps[step_].action);
  }
  pass_skipped_time();
  catch_up();
  show(std::nullopt);
  ++setup_.position.step;
}

void Chip::show(std::optional<Activity> activity) {
  signals_.activity = {};
  signals_.busy = activity == Activity::Compute || activity == Activity::Exchange;
  signals_.stalled = activity && !signals_.busy;
  if (!activity) return;
  signals_.activity[static_cast<std::size_t>(*activity)] = true;
  signals_.step = step_;
  signals_.layer = log_ ? log_->layer_of(step_) : -1;
  signals_.live_tile_bytes = setup_.loaded.allocation.live_tile_bytes[step_];
}

void Chip::record(int step, Engine engine, Activity activity, Cycles began) {
  if (log_ && clock_.now() > began)
    log_->spend(step, engine, activity, began - run_start_, clock_.now() - began);
}

void Chip::spend(Activity activity, Cycles cycles) {
  if (cycles == 0) return;
  if (log_) log_->spend(step_, Engine::Tiles, activity, times_.cycles.total(), cycles);
  if (setup_.waveform != nullptr) show(activity);
  times_.cycles[activity] += cycles;
  path_[activity] += cycles;
  // Otherwise the chip runs ahead of the kernel until it meets another process.
  if (setup_.waveform != nullptr || datapath_) catch_up();
}

void Chip::perform(const Exchange& exchange) {
  const exchange::FabricSpec& fabric = setup_.target.fabric;
  const exchange::PortLoad& load = price().ports;
  const exchange::ExchangeTime alone = exchange_time(fabric, load);
  spend(Activity::Sync, alone.sync);
  if (datapath_) datapath_->move(exchange.fills, exchange.transfers, setup_.position);
  if (load.tiles == 0) return spend(Activity::Exchange, price().tile_cycles + alone.transfer);
  Cycles cycles = price().tile_cycles + alone.transfer;
  if (fabric_gauge_) {
    fabric_gauge_->begin(
        clock_.time_of(price().tile_cycles) + clock_.time_of_fraction(route_latency(fabric, load)),
        clock_.time_of_fraction(load.busiest_port_cycles));
  }
  if (setup_.has_carrier) {
    catch_up();
    show(Activity::Exchange);
    clock_.wait_until(clock_.now() + price().tile_cycles);
    ports_.carrier->carry({load, route_latency(fabric, load), load.busiest_cycles(), [&](const auto& take) {
                             list_messages(program_, exchange, setup_.target, take);
                           }});
    cycles = std::max(lag(), price().tile_cycles + whole_cycles(load.copying_cycles));
  }
  spend(Activity::Exchange, cycles);
  if (fabric_gauge_) fabric_gauge_->end();
}

void Chip::perform(const ComputeSet& set) {
  if (datapath_) datapath_->compute(set, setup_.position, price().tile_cycles);
  if (price().main_bytes == 0) return spend(Activity::Compute, price().tile_cycles);
  use_vector_port(set);
  spend(Activity::Compute, std::max(price().tile_cycles, lag()));
}

/// The vector unit's port takes turns with DMA at the main memory, so the codelet may have to wait for it.
void Chip::use_vector_port(const ComputeSet& set) {
  catch_up();
  show(Activity::Compute);
  for (const auto* operands : {&set.inputs, &set.outputs}) {
    for (const VariableId operand : *operands) {
      const VariableId id = program_.storage_of(operand);
      if (program_.variables[id].space != memory::Space::Main) continue;
      const Bytes bytes = cell_bytes(program_.variables[id]).front();
      const Bytes address =
          setup_.loaded.allocation.addresses[holder_at(program_, id, setup_.position)].front();
      ports_.main->transfer(
          {operands == &set.outputs, bytes, [&](const auto& visit) { visit(address, bytes); }});
    }
  }
}

void Chip::perform(const HostWrite& write) {
  if (datapath_) datapath_->write(write.variable, setup_.host->provide(write.stream, setup_.position));
}

void Chip::perform(const HostRead& read) {
  if (datapath_) setup_.host->receive(read.stream, setup_.position, datapath_->read(read, setup_.position));
}

}  // namespace tilesim::tiles
