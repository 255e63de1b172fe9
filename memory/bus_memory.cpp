#include "memory/bus_memory.hpp"

namespace tilesim::memory {

void BusMemory::transfer(const Access& access) {
  const sc_core::sc_time ready = sc_core::sc_time_stamp() + clock_.time_of(latency_);
  for (Bytes left = access.bus_bytes; left > 0; left -= kTurnBytes) {
    // A load of the same moment goes first, whatever the kernel's order of processes.
    if (access.writes) wait(sc_core::SC_ZERO_TIME);
    bus_free_ = std::max(bus_free_, ready) + clock_.time_to_move(std::min(left, kTurnBytes), bandwidth_);
    wait(bus_free_ - sc_core::sc_time_stamp());
  }
}

}  // namespace tilesim::memory
