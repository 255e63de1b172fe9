#pragma once

#include <list>

#include "memory/access.hpp"
#include "memory/clock.hpp"
#include "memory/storage.hpp"

namespace tilesim::memory {

/// A memory with one data bus, which the transfers under way share equally. A transfer waits for the latency
/// once, whatever its addresses.
class BusMemory : public Memory {
 public:
  /// `stored` is how many bytes hold values: 0 when values are off.
  BusMemory(const sc_core::sc_module_name& name, double bandwidth, Cycles latency, const Clock& clock,
            Bytes stored)
      : Memory(name), bandwidth_(bandwidth), latency_(latency), clock_(clock), storage_(stored) {}

  void transfer(const Access& access) override;
  void describe(std::vector<Cycles>& state) const override;
  std::byte* bytes(Bytes address, Bytes length) override { return storage_.at(address, length); }

 private:
  using Ticks = sc_core::sc_time::value_type;

  void catch_up();

  double bandwidth_;
  Cycles latency_;
  Clock clock_;
  Storage storage_;
  std::list<Ticks> left_;  ///< What each transfer would still take, alone on the bus.
  sc_core::sc_time caught_up_;
  sc_core::sc_event sharers_changed_;
};

}  // namespace tilesim::memory
