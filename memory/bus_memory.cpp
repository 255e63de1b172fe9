#include "memory/bus_memory.hpp"

namespace tilesim::memory {

void BusMemory::transfer(const Access& access) {
  wait(clock_.time_of(latency_));
  catch_up();
  const auto own = left_.insert(left_.end(), clock_.time_to_move(access.bus_bytes, bandwidth_).value());
  sharers_changed_.notify();
  while (*own > 0) {
    wait(sc_core::sc_time::from_value(*own * left_.size()), sharers_changed_);
    catch_up();
  }
  left_.erase(own);
  sharers_changed_.notify();
  clock_.wait_until(clock_.now());
}

void BusMemory::describe(std::vector<Cycles>& state) const {
  for (const Ticks left : left_)
    state.push_back(
        static_cast<Cycles>(left * left_.size() - (sc_core::sc_time_stamp() - caught_up_).value()));
}

void BusMemory::catch_up() {
  const Ticks passed = (sc_core::sc_time_stamp() - caught_up_).value();
  caught_up_ = sc_core::sc_time_stamp();
  for (Ticks& left : left_) left -= std::min(left, passed / left_.size());
}

}  // namespace tilesim::memory
