#include "compiler/schedule/overlap.hpp"

#include <numeric>

#include "compiler/schedule/probe.hpp"
#include "compiler/schedule/spare_room.hpp"

namespace tilesim::compiler {
namespace {

using tiles::DmaStart;
using tiles::Program;
using tiles::VariableId;

/// A store has had time to finish after this many further codelets, unless main memory is the limit anyway.
constexpr int kCodeletsBehindStore = 2;
/// This keeps the pass linear in a program whose every load would fit at once.
constexpr int kMostStepsAhead = 1024;
constexpr int kMostBackoffs = 6;

const DmaStart* dma_at(const Program& program, int step) {
  return std::get_if<DmaStart>(&program.steps[step].action);
}

/// The transfer that a step starts or waits for; null for any other step.
const DmaStart* dma_behind(const Program& program, int step) {
  const auto* wait = std::get_if<tiles::Wait>(&program.steps[step].action);
  return dma_at(program, wait != nullptr ? wait->step : step);
}

bool is_store(const Program& program, const DmaStart& dma) {
  return program.variables[dma.transfers[0].destination].space == memory::Space::Main;
}

/// Steps are moved only within straight runs of work.
bool can_be_passed(const Program& program, int step) {
  const auto& action = program.steps[step].action;
  return std::holds_alternative<tiles::ComputeSet>(action) ||
         std::holds_alternative<tiles::Exchange>(action) ||
         std::holds_alternative<tiles::HostWrite>(action) || dma_behind(program, step) != nullptr;
}

bool meet(const std::vector<VariableId>& some, const std::vector<VariableId>& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

class Reorderer {
 public:
  Reorderer(const Program& program, SpareRoom& room) : program_(program), room_(room) {
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      accesses_.push_back(accesses_of(program_, step));
      positions_.push_back({step, 0});
    }
  }

  /// For each place in the new order, the old step.
  std::vector<int> order() {
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      const DmaStart* dma = dma_behind(program_, step);
      if (dma == nullptr) continue;
      const bool starts = dma_at(program_, step) != nullptr;
      if (starts && !is_store(program_, *dma)) start_earlier(step);
      if (!starts && is_store(program_, *dma)) wait_later(step);
    }
    std::vector<int> order(positions_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int step) { return positions_[step]; });
    return order;
  }

 private:
  /// Just before an old step come the waits that were moved there, then the loads, then the step itself.
  enum Rank { kMovedWait = -2, kMovedLoad = -1 };

  void start_earlier(int load) {
    const tiles::Accesses& own = accesses_[load];
    const int earliest = std::max(earliest_load_, load - kMostStepsAhead);
    int place = load;
    for (; place > earliest && can_be_passed(program_, place - 1); --place) {
      const tiles::Accesses& other = accesses_[place - 1];
      if (meet(other.writes, own.reads) || meet(other.writes, own.writes) || meet(other.reads, own.writes))
        break;
    }
    // A store that it reads may have been given longer.
    for (const VariableId source : own.reads) {
      if (const auto stored = stored_by_.find(source); stored != stored_by_.end())
        place = std::max(place, stored->second);
    }
    place = room_.hold_from(own.writes.front(), place);
    positions_[load] = {place, kMovedLoad};
    earliest_load_ = place;
  }

  void wait_later(int wait) {
    const tiles::Accesses& own = accesses_[wait];
    int place = wait + 1;
    for (int codelets = 0; place < std::ssize(program_.steps) && codelets < kCodeletsBehindStore &&
                           can_be_passed(program_, place);
         ++place) {
      const tiles::Accesses& other = accesses_[place];
      if (meet(other.reads, own.writes) || meet(other.writes, own.reads)) break;
      // Stores to one variable land in order.
      if (meet(other.writes, own.writes) && dma_behind(program_, place) == nullptr) break;
      if (!std::ranges::all_of(own.reads, [&](VariableId source) { return room_.hold_at(source, place); }))
        break;
      codelets += std::holds_alternative<tiles::ComputeSet>(program_.steps[place].action) ? 1 : 0;
    }
    positions_[wait] = {place, kMovedWait};
    int& stored = stored_by_[own.writes.front()];
    stored = std::max(stored, place);
  }

  const Program& program_;
  SpareRoom& room_;
  std::vector<tiles::Accesses> accesses_;
  std::vector<std::pair<int, int>> positions_;
  std::map<VariableId, int> stored_by_;
  int earliest_load_ = 0;  ///< Loads keep their order, so that none delays one that is needed sooner.
};

/// The result is not yet allocated.
tiles::LoadedProgram reordered(const tiles::LoadedProgram& serial, SpareRoom& room) {
  const std::vector<int> order = Reorderer(serial.program, room).order();
  std::vector<int> place_of(order.size());
  for (int place = 0; place < std::ssize(order); ++place) place_of[order[place]] = place;
  tiles::LoadedProgram overlapped{serial.program, serial.pricing};
  for (std::size_t place = 0; place < order.size(); ++place) {
    if (order[place] != static_cast<int>(place))
      overlapped.program.steps[place] = serial.program.steps[order[place]];
    overlapped.pricing.steps[place] = serial.pricing.steps[order[place]];
    if (auto* wait = std::get_if<tiles::Wait>(&overlapped.program.steps[place].action))
      wait->step = place_of[wait->step];
  }
  return overlapped;
}

}  // namespace

void overlap_transfers(tiles::LoadedProgram& loaded, const tiles::Target& target, bool keep_addresses) {
  if (std::optional<memory::Packing> packing = pack(loaded.program, loaded.allocation, target);
      packing && packing->top() <= target.tcm.size) {
    SpareAddresses room(*std::move(packing), target.tcm.size);
    loaded = reordered(loaded, room);
    loaded.allocation =
        allocate(loaded.program, loaded.pricing.tiles, target, keep_addresses, room.packing());
    return;
  }
  // The allocator's gaps are known only afterwards, so the limit comes down until the program fits.
  Bytes limit = target.tcm.size;
  for (int backoff = 0; backoff < kMostBackoffs; ++backoff) {
    SpareBytes room(loaded, target, limit);
    tiles::LoadedProgram overlapped = reordered(loaded, room);
    overlapped.allocation = allocate(overlapped.program, overlapped.pricing.tiles, target, keep_addresses);
    if (overlapped.allocation.fits(target)) {
      loaded = std::move(overlapped);
      return;
    }
    limit -= std::max(overlapped.allocation.peak_tile_bytes() - target.tcm.size,
                      (target.tcm.size << backoff) / 32);
  }
}

double expected_cycles(const tiles::LoadedProgram& loaded, const tiles::Target& target) {
  const Program& program = loaded.program;
  const std::vector<Index> runs = count_runs(program);
  std::vector<double> lands(program.steps.size());
  double now = 0;
  double bus_free = 0;
  double total = 0;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const tiles::StepPrice& price = loaded.pricing.steps[step];
    const double before = now;
    if (price.bus_bytes > 0) {
      lands[step] = bus_free = std::max(bus_free, now + static_cast<double>(target.dma.setup)) +
                               dma_cycles(target, price.bus_bytes);
    }
    now += static_cast<double>(step_cycles(price, target));
    const auto* wait = std::get_if<tiles::Wait>(&program.steps[step].action);
    if (dma_at(program, step) == nullptr) now = std::max(now, lands[wait != nullptr ? wait->step : step]);
    total += (now - before) * static_cast<double>(runs[step]);
  }
  return total;
}

}  // namespace tilesim::compiler
