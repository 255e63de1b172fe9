#pragma once

#include <vector>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// One tile's tightly coupled memory.
struct TcmSpec {
  Bytes size = 0;
  Bytes alignment = 8;
  Bytes reserved = 0;       ///< Taken by the system before the program gets any.
  bool persistent = true;   ///< Whether weights may stay in it from one step to the next.
  double largest_kept = 1;  ///< The share of it that one tensor may take from one op to the next.
};

/// A router of the network on the chip.
struct Place {
  int x = 0;
  int y = 0;

  bool operator==(const Place&) const = default;
};

enum class DramStandard : std::uint8_t { None, Lpddr5, Gddr6, Hbm2e };

/// Channels, banks and rows. Times are in the chip's cycles. A member that is 0 takes the standard's value.
struct DramSpec {
  DramStandard standard = DramStandard::None;
  Index channels = 0;  ///< They share the main memory's bandwidth equally.
  Index banks = 0;     ///< Of one channel.
  Bytes row = 0;
  Bytes burst = 0;
  Bytes interleave = 0;          ///< So many bytes in a row lie on one channel.
  double activate = 0;           ///< tRCD
  double access = 0;             ///< CL
  double precharge = 0;          ///< tRP
  double row_active = 0;         ///< tRAS
  double activate_interval = 0;  ///< The larger of tRRD and a quarter of tFAW.
  double write_recovery = 0;     ///< tWR
  double turnaround = 0;         ///< tWTR
  double refresh = 0;            ///< tRFC
  double refresh_interval = 0;   ///< tREFI
};

/// One chip's main memory. A size of 0 means that there is none.
struct MainMemorySpec {
  Bytes size = 0;
  double bandwidth = 0;  ///< Bytes per second, shared by all requesters.
  Cycles latency = 0;
  double efficiency = 1;           ///< The share of that bandwidth that refresh and changes of row leave.
  std::vector<Place> controllers;  ///< Empty: along the two sides of the grid.
  DramSpec dram;

  /// The DRAM model works out its own losses.
  double achieved_bandwidth() const {
    return bandwidth * (dram.standard == DramStandard::None ? efficiency : 1);
  }
};

/// A memory on the chip, between the TCMs and main memory. A size of 0 means that there is none.
struct SharedMemorySpec {
  Bytes size = 0;
  double bandwidth = 0;
  double write_bandwidth = 0;  ///< 0: the same.
  Cycles latency = 0;
};

struct DmaSpec {
  Cycles setup = 0;  ///< From the start of a transfer to its first request.
  Bytes burst = 0;   ///< The least that one contiguous run costs at the main memory.
};

}  // namespace tilesim::memory
