#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <array>

#include "memory/clock.hpp"
#include "memory/specs.hpp"
#include "memory/storage.hpp"

namespace tilesim::memory {

/// A memory with one data bus, which its requesters take turns on. A request waits for the latency unless it
/// continues a stream of consecutive addresses.
class MainMemory : public sc_core::sc_module {
 public:
  tlm_utils::multi_passthrough_target_socket<MainMemory> socket{"socket"};

  /// `stored` is how many bytes hold values: 0 when values are off.
  MainMemory(const sc_core::sc_module_name& name, const MainMemorySpec& spec, const Clock& clock,
             Bytes stored);

 private:
  void transport(int requester, tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  bool direct_memory(int requester, tlm::tlm_generic_payload& payload, tlm::tlm_dmi& access);

  MainMemorySpec spec_;
  Clock clock_;
  Storage storage_;
  sc_core::sc_time bus_free_;
  struct Stream {
    Bytes next_address = -1;
    sc_core::sc_time last_byte;
  };
  std::array<Stream, 2> streams_;  ///< Of reads, and of writes.
};

}  // namespace tilesim::memory
