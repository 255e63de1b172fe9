#pragma once

#include "memory/access.hpp"
#include "memory/clock.hpp"
#include "memory/storage.hpp"

namespace tilesim::memory {

/// A memory with one data bus, which its requesters take turns on. A transfer waits for the latency once,
/// whatever its addresses.
class BusMemory : public Memory {
 public:
  /// `stored` is how many bytes hold values: 0 when values are off.
  BusMemory(const sc_core::sc_module_name& name, double bandwidth, Cycles latency, const Clock& clock,
            Bytes stored)
      : Memory(name), bandwidth_(bandwidth), latency_(latency), clock_(clock), storage_(stored) {}

  void transfer(const Access& access) override;
  std::byte* bytes(Bytes address, Bytes length) override { return storage_.at(address, length); }

 private:
  double bandwidth_;
  Cycles latency_;
  Clock clock_;
  Storage storage_;
  sc_core::sc_time bus_free_;
};

}  // namespace tilesim::memory
