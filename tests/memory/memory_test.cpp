#include <catch2/catch.hpp>
#include <numeric>
#include <set>

#include "memory/arena.hpp"
#include "memory/copier.hpp"
#include "memory/overlap.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::memory {
namespace {

using testing::pick;
using testing::Random;

constexpr int kChipTiles = 64;

Grid random_owner(Random& random, const Dims& shape) {
  std::vector<AxisCuts> cuts(shape.size());
  int tiles = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    cuts[axis] = cut_evenly(shape[axis], pick(random, 1, std::min(3, kChipTiles / 2 / tiles)), tiles);
    tiles *= static_cast<int>(cuts[axis].size());
  }
  return {shape, cuts};
}

/// With halos, padding and copies.
Grid random_need(Random& random, const Dims& shape) {
  const Grid owner = random_owner(random, shape);
  std::vector<AxisCuts> cuts = owner.cuts();
  for (Cut& cut : cuts[pick(random, 0, shape.size() - 1)])
    cut = {cut.begin - pick(random, 0, 1), cut.end + pick(random, 0, 1), cut.tile};
  return {shape, cuts, tile_steps(pick(random, 1, 2), owner.span())};
}

Dims random_factors(Random& random, Index elements) {
  Dims shape;
  for (Index axes = pick(random, 0, 3); axes > 0; --axes) {
    const Index factor = std::gcd(elements, pick(random, 1, 12));
    shape.push_back(factor);
    elements /= factor;
  }
  return shape.inserted(pick(random, 0, shape.size()), elements);
}

View random_view(Random& random, Index elements) {
  View view = View::dense(random_factors(random, elements));
  for (int axis = 0; axis < view.rank(); ++axis) {
    const Index step = std::array<Index, 5>{1, 1, 1, 2, -1}[pick(random, 0, 4)];
    const Index skipped = pick(random, 0, 1) * pick(random, 0, view.shape[axis] - 1);
    view = view.sliced(axis, step > 0 ? skipped : view.shape[axis] - 1 - skipped,
                       ceil_div(view.shape[axis] - skipped, std::abs(step)), step);
  }
  Dims order = Dims::iota(view.rank());
  std::shuffle(order.begin(), order.end(), random);
  view = view.transposed(order);
  return pick(random, 0, 3) == 0 ? view.broadcast(view.shape.inserted(0, 3)) : view;
}

Index flat_position(const View& view, const Dims& index) {
  return std::inner_product(index.begin(), index.end(), view.strides.begin(), view.offset);
}

/// Calls `visit` with the tile, the element's number within the cell, and its index, for elements within the
/// shape.
template <typename Visit>
void each_held_element(const Grid& grid, Visit visit) {
  for (int tile = 0; tile < grid.span(); ++tile) {
    if (grid.cell_of_tile()[tile] == Grid::kNoCell) continue;
    const Box cell = grid.box_of_cell(grid.cell_of_tile()[tile]);
    Dims local = Dims::filled(grid.rank(), 0);
    Index number = 0;
    do {
      Dims index = local;
      for (int axis = 0; axis < grid.rank(); ++axis) index[axis] += cell.origin[axis];
      if (intersect({index, Dims::filled(grid.rank(), 1)}, Box::whole(grid.shape())).elements() == 1)
        visit(tile, number, index);
      ++number;
    } while (advance(local, cell.extent));
  }
}

struct Stored {
  explicit Stored(const Grid& grid)
      : numbers(grid.span(), std::vector<std::int32_t>(grid.largest_cell(), -1)), cells{grid, DType::Int32} {
    for (auto& cell : numbers) cells.bytes.push_back(reinterpret_cast<std::byte*>(cell.data()));
  }
  std::vector<std::vector<std::int32_t>> numbers;
  Cells cells;
};

}  // namespace

TEST_CASE("A transfer copies and counts what a loop over its elements does") {
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    const Index elements = std::array<Index, 4>{24, 60, 144, 360}[trial % 4];
    const Mapping source{random_owner(random, random_factors(random, elements)),
                         static_cast<int>(pick(random, 0, 2))};
    const View view = random_view(random, elements);
    const Mapping destination{random_need(random, view.shape),
                              static_cast<int>(pick(random, 0, 1)) * (kChipTiles - 1)};
    CAPTURE(trial);

    Stored from(source.grid);
    std::vector<int> owner(elements);
    each_held_element(source.grid, [&](int tile, Index number, const Dims& index) {
      const Index position = flat_position(View::dense(source.shape()), index);
      from.numbers[tile][number] = static_cast<std::int32_t>(position);
      owner[position] = tile;
    });
    const Stored to(destination.grid);
    copy_view(from.cells, view, to.cells, Box::whole(view.shape));

    std::vector<Index> received(destination.grid.span());
    std::vector<Index> local(destination.grid.span());
    std::vector<std::set<int>> senders(destination.grid.span());
    Index wrong = 0;
    each_held_element(destination.grid, [&](int tile, Index number, const Dims& index) {
      const Index position = flat_position(view, index);
      wrong += to.numbers[tile][number] == position ? 0 : 1;
      ++received[tile];
      senders[tile].insert(owner[position]);
      local[tile] +=
          (owner[position] + source.first_tile) % kChipTiles == (tile + destination.first_tile) % kChipTiles
              ? 1
              : 0;
    });
    REQUIRE(wrong == 0);
    const Overlap overlap = measure_overlap(source, view, destination, Box::whole(view.shape), kChipTiles);
    REQUIRE(overlap.local == local);
    std::set<std::pair<int, int>> pairs;
    each_delivery(source, view, destination, Box::whole(view.shape), kChipTiles,
                  [&](auto givers, auto takers) {
                    for (const Contribution& giver : givers) {
                      for (const int taker : takers) pairs.emplace(giver.tile, taker);
                    }
                  });
    std::set<std::pair<int, int>> wanted_pairs;
    for (int tile = 0; tile < destination.grid.span(); ++tile) {
      for (const int sender : senders[tile])
        wanted_pairs.emplace((sender + source.first_tile) % kChipTiles,
                             (tile + destination.first_tile) % kChipTiles);
    }
    REQUIRE(pairs == wanted_pairs);
    REQUIRE(std::ranges::equal(overlap.received, received, {}, &Flow::elements));
    REQUIRE(std::ranges::equal(overlap.received, senders, {}, &Flow::messages,
                               [](const auto& tiles) { return std::ssize(tiles); }));
  }
}

TEST_CASE("A multicast is sent once") {
  const Mapping everyone{Grid({10}, {cut_evenly(10, 1, 0)}, tile_steps(8, 1))};
  const Overlap overlap =
      measure_overlap({Grid::single({10})}, View::dense({10}), everyone, Box::whole({10}), 8);
  CHECK(overlap.sent[0].elements == 10);
  CHECK(overlap.received[7].elements == 10);
}

TEST_CASE("Ownership gives each element one tile, among those that need it") {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const Grid need = random_need(random, random_factors(random, 720));
    const Grid owner = need.ownership();
    Index owned = 0;
    Index strangers = 0;
    each_held_element(owner, [&](int tile, Index, const Dims&) {
      ++owned;
      strangers += need.cell_of_tile().at(tile) == Grid::kNoCell ? 1 : 0;
    });
    REQUIRE(owner.owns());
    REQUIRE(owned == 720);
    REQUIRE(strangers == 0);
  }
}

TEST_CASE("Crouton chunks follow the formulas of TVM's Hexagon back end") {
  const auto [dtype, bytes, far, near] =
      GENERATE(table<DType, Bytes, std::pair<Index, Index>, std::pair<Index, Index>>(
          {{DType::Int8, 49152, {21, 168}, {0, 965}},
           {DType::Float16, 81920, {37, 17}, {2, 458}},
           {DType::Float32, 163840, {73, 40}, {6, 197}}}));
  const Dims shape{2, 9, 20, 50};
  const Index per_chunk = 2048 / bytes_of(dtype);
  CHECK(stored_bytes(Layout::Crouton, dtype, shape) == bytes);
  CHECK(stored_position(Layout::Crouton, dtype, shape, {1, 8, 13, 40}) == far.first * per_chunk + far.second);
  CHECK(stored_position(Layout::Crouton, dtype, shape, {0, 3, 6, 5}) == near.first * per_chunk + near.second);
  CHECK(stored_bytes(Layout::Crouton, DType::Int8, {1000}) == 64 * kKiB);
}

TEST_CASE("Narrow floats round to nearest even, with and without vector instructions") {
  const auto rounded = [](DType dtype, float value, std::size_t count) {
    return HostTensor::from_floats(dtype, {static_cast<Index>(count)}, std::vector(count, value))
        .floats()
        .front();
  };
  const std::size_t count = GENERATE(1, 16);
  CHECK(rounded(DType::Float16, 2049, count) == 2048);
  CHECK(rounded(DType::Float16, 2051, count) == 2052);
  CHECK(std::isinf(rounded(DType::Float16, 65520, count)));
  CHECK(rounded(DType::BFloat16, 257, count) == 256);
  CHECK(rounded(DType::BFloat16, 259, count) == 260);
}

TEST_CASE("An arena never hands out a byte twice, and ends empty") {
  Random random(3);
  Arena arena;
  std::map<Bytes, Bytes> blocks;
  for (int turn = 0; turn < 3000 || !blocks.empty(); ++turn) {
    if (!blocks.empty() && (turn >= 3000 || pick(random, 0, 1) == 0)) {
      const auto block = std::next(blocks.begin(), pick(random, 0, std::ssize(blocks) - 1));
      arena.release(block->first, block->second);
      blocks.erase(block);
    } else {
      const Bytes size = 8 * pick(random, 1, 20);
      REQUIRE(blocks.emplace(arena.allocate(size), size).second);
    }
    const auto overlap = [](const auto& a, const auto& b) { return a.first + a.second > b.first; };
    REQUIRE(std::ranges::adjacent_find(blocks, overlap) == blocks.end());
    REQUIRE(arena.top() == (blocks.empty() ? 0 : blocks.rbegin()->first + blocks.rbegin()->second));
  }
}

}  // namespace tilesim::memory
