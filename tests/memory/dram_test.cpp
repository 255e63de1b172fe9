#include "memory/dram.hpp"

#include <catch2/catch.hpp>

#include "sim/runtime/kernel.hpp"
#include "tests/support/pod.hpp"
#include "tests/support/threads.hpp"

namespace tilesim::memory {
namespace {

/// Reads `count` runs, `stride` apart, at 1 GHz.
double nanoseconds_to_read(const MainMemorySpec& main, Index count, Bytes length, Bytes stride) {
  const sim::Kernel kernel;
  Dram dram("dram", main, Clock(1e9), 0);
  const testing::Thread reader("reader", [&] {
    dram.transfer({false, count * length, [&](const RunVisitor& visit) {
                     for (Index run = 0; run < count; ++run) visit(run * stride, length);
                   }});
  });
  kernel.run();
  return reader.nanoseconds();
}

struct Datasheet {
  DramStandard standard;
  double channel_bandwidth;
  Bytes row;
  double row_cycle;  ///< tRAS + tRP, in nanoseconds.
  double between_activations;
  double refreshing;  ///< tRFC over tREFI.
};

TEST_CASE("a DRAM takes what its timings derive") {
  const Datasheet sheet =
      GENERATE(Datasheet{DramStandard::Lpddr5, 12.8e9, 2048, 42.5 + 18.75, 5, 280 / 3906.0},
               Datasheet{DramStandard::Gddr6, 28e9, 2048, 79 * 0.57, 7 * 0.57, 210 / 3333.0},
               Datasheet{DramStandard::Hbm2e, 25.6e9, 1024, 34 + 14, 30 / 4.0, 260 / 3900.0});
  const Index channels = GENERATE(1, 12);
  const MainMemorySpec main{.bandwidth = sheet.channel_bandwidth * static_cast<double>(channels),
                            .dram = {sheet.standard}};
  const double working = 1 - sheet.refreshing;

  const double rate = 8 * kMiB / nanoseconds_to_read(main, 1, 8 * kMiB, 0) * 1e9;
  CHECK(rate == Approx(main.bandwidth * working).epsilon(0.04));
  CHECK(rate < main.bandwidth);

  constexpr Index kReads = 4000;
  const Bytes next_bank = sheet.row * channels;
  CHECK(nanoseconds_to_read(main, kReads, 32, 16 * next_bank) ==
        Approx(kReads * sheet.row_cycle / working).epsilon(0.01));
  CHECK(nanoseconds_to_read(main, kReads, 32, next_bank) ==
        Approx(kReads * sheet.between_activations / working).epsilon(0.04));
}

TEST_CASE("DMA gives a DRAM the addresses that it really reads") {
  // The same bytes, as 4,096 pieces of 32 bytes that lie in a row or 32 KiB apart.
  const auto waited = [](Index columns) {
    const std::string model = fmt::format(
        "inputs: {{x: {{shape: [4096, {}]}}}}\n"
        "layers: [{{name: part, op: slice, begin: [0, 0], size: [4096, 8]}}, {{name: y, op: reduce_sum}}]\n",
        columns);
    return run_job(
               testing::yaml_job(model, "hexagon-v75",
                                 {{"arch.clock", "1 GHz"},
                                  {"arch.memory.main", "{bandwidth: 12.8 GB/s, dram: {standard: lpddr5}}"}}))
        .report.cycles[traces::Activity::Dma];
  };
  CHECK(waited(8) < 16'000);
  CHECK(static_cast<double>(waited(8192)) == Approx(4096 * 61.25 / (1 - 280 / 3906.0)).epsilon(0.05));
}

}  // namespace
}  // namespace tilesim::memory
