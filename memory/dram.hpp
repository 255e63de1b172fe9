#pragma once

#include <limits>

#include "memory/access.hpp"
#include "memory/clock.hpp"
#include "memory/specs.hpp"
#include "memory/storage.hpp"

namespace tilesim::memory {

/// One channel of a DRAM. It serves requests in order, leaves rows open, and opens a row while other banks
/// send. Times are in the chip's cycles.
class DramChannel {
 public:
  DramChannel(const DramSpec& spec, double cycles_per_burst)
      : spec_(spec),
        cycles_per_burst_(cycles_per_burst),
        banks_(spec.banks),
        next_refresh_(spec.refresh_interval) {}

  /// Moves bursts of one row, and returns when the last has crossed the bus. Rows lie bank after bank.
  double serve(double arrival, Index row, Index bursts, bool writes);

 private:
  static constexpr double kLongAgo = -std::numeric_limits<double>::infinity();
  static constexpr Index kClosed = -1;

  struct Bank {
    Index row = kClosed;
    double readable = 0;
    double closable = 0;  ///< Of a closed bank: when it may be opened.
  };

  void refresh(double now);

  DramSpec spec_;
  double cycles_per_burst_;
  std::vector<Bank> banks_;
  double bus_free_ = 0;
  double last_activation_ = kLongAgo;
  double next_refresh_;
  bool wrote_last_ = false;
};

/// A main memory of DRAM channels, over which addresses are interleaved.
class Dram : public Memory {
 public:
  /// `stored` is how many bytes hold values: 0 when values are off.
  Dram(const sc_core::sc_module_name& name, const MainMemorySpec& main, const Clock& clock, Bytes stored);

  void transfer(const Access& access) override;
  std::byte* bytes(Bytes address, Bytes length) override { return storage_.at(address, length); }

 private:
  DramSpec spec_;
  Cycles latency_;
  Clock clock_;
  Storage storage_;
  std::vector<DramChannel> channels_;
};

}  // namespace tilesim::memory
