#include "memory/packing.hpp"

#include <catch2/catch.hpp>

#include "tests/support/simulate.hpp"

namespace tilesim::memory {
namespace {

TEST_CASE("Packed blocks that live at once never share a byte, however they are prolonged") {
  using testing::pick;
  constexpr int kBlocks = 60;
  constexpr int kSteps = 200;
  constexpr Bytes kBase = 100;
  testing::Random random(GENERATE(range(0, 20)));
  const auto any_step = [&] { return static_cast<int>(pick(random, 0, kSteps - 1)); };
  std::vector<Block> blocks{{0, kSteps - 1, 64}};
  while (std::ssize(blocks) < kBlocks) {
    const int first = any_step();
    blocks.push_back({first, std::min(kSteps - 1, first + any_step() / 8), pick(random, 1, 1000)});
  }
  Packing packing(blocks, kSteps, kBase);
  const Bytes limit = packing.top() + 500;
  int prolonged = 0;
  for (int number = 0; number < kBlocks; ++number) {
    const int step = any_step();
    if (!packing.prolong(number, step, step, limit)) continue;
    ++prolonged;
    CHECK((packing.block(number).first <= step && step <= packing.block(number).last));
  }
  CHECK(prolonged > 1);
  CHECK(packing.top() <= limit);
  int clashes = 0;
  for (int number = 0; number < kBlocks; ++number) {
    const Block& a = packing.block(number);
    clashes += a.address < kBase ? 1 : 0;
    for (int other = 0; other < number; ++other) {
      const Block& b = packing.block(other);
      const bool at_once = a.first <= b.last && b.first <= a.last;
      clashes += at_once && a.address < b.address + b.size && b.address < a.address + a.size ? 1 : 0;
    }
  }
  CHECK(clashes == 0);
}

}  // namespace
}  // namespace tilesim::memory
