#include "memory/dram_standards.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tilesim::memory {
namespace {

/// Times are in nanoseconds.
struct Standard {
  double channel_bandwidth = 0;
  DramSpec spec;
};

// Sources: the presets of github.com/CMU-SAFARI/ramulator2 (src/dram/impl) and of
// github.com/umd-memsys/DRAMsim3 (configs). Every interleave is assumed.
// clang-format off
constexpr std::array<Standard, 3> kStandards{{
    // Ramulator's LPDDR5_6400, 16 Gb x16, at 1.25 ns a cycle.
    {12.8e9, {.banks = 16, .row = 2048, .burst = 32, .interleave = 256,
              .activate = 18.75, .access = 25, .precharge = 18.75, .row_active = 42.5, .activate_interval = 5,
              .write_recovery = 35, .turnaround = 12.5, .refresh = 280, .refresh_interval = 3906}},
    // Ramulator's GDDR6 at 1.35 V, 8 Gb x16, at 0.57 ns a cycle: 14 Gbit/s on a pin.
    {28e9, {.banks = 16, .row = 2048, .burst = 32, .interleave = 256,
            .activate = 14.82, .access = 13.68, .precharge = 14.82, .row_active = 30.21, .activate_interval = 3.99,
            .write_recovery = 14.82, .turnaround = 6.27, .refresh = 119.7, .refresh_interval = 1899.8}},
    // The times of DRAMsim3's HBM2_8Gb_x128, assumed to hold for HBM2e: a pseudo channel of 64 pins at 3.2 Gbit/s.
    {25.6e9, {.banks = 16, .row = 1024, .burst = 32, .interleave = 256,
              .activate = 14, .access = 14, .precharge = 14, .row_active = 34, .activate_interval = 7.5,
              .write_recovery = 16, .turnaround = 8, .refresh = 260, .refresh_interval = 3900}},
}};
// clang-format on

}  // namespace

DramSpec complete_dram(const MainMemorySpec& main, double clock) {
  constexpr double kMostChannels = 4096;
  const Standard& standard = kStandards.at(static_cast<std::size_t>(main.dram.standard) - 1);
  DramSpec dram = main.dram;
  if (dram.channels == 0)
    dram.channels = std::llround(std::clamp(main.bandwidth / standard.channel_bandwidth, 1.0, kMostChannels));
  for (const auto size : {&DramSpec::banks, &DramSpec::row, &DramSpec::burst, &DramSpec::interleave}) {
    if (dram.*size == 0) dram.*size = standard.spec.*size;
  }
  for (const auto time : {&DramSpec::activate, &DramSpec::access, &DramSpec::precharge, &DramSpec::row_active,
                          &DramSpec::activate_interval, &DramSpec::write_recovery, &DramSpec::turnaround,
                          &DramSpec::refresh, &DramSpec::refresh_interval}) {
    if (dram.*time == 0) dram.*time = standard.spec.*time * 1e-9 * clock;
  }
  return dram;
}

double sustained_bandwidth(const MainMemorySpec& main, double clock) {
  if (main.dram.standard == DramStandard::None) return main.achieved_bandwidth();
  const DramSpec dram = complete_dram(main, clock);
  return main.bandwidth * (1 - dram.refresh / dram.refresh_interval);
}

}  // namespace tilesim::memory
