#include "kernels/product/planner.hpp"

#include <limits>

#include "kernels/product/estimate.hpp"

namespace tilesim::kernels {
namespace {

constexpr std::array<const char*, kLoopCount> kLoopNames{
    "batch", "rows", "columns", "groups", "filters", "kernel rows", "kernel columns", "channels"};
constexpr std::array<Index, 10> kTurns{2, 3, 4, 6, 8, 12, 16, 32, 64, 128};
/// Each point of the front needs at most this share of the memory of the one before.
constexpr double kMemoryStep = 0.93;
/// A plan this many times slower than the fastest is not offered, unless nothing faster is small.
constexpr Cycles kMostSlowdown = 4;
/// Plans below this share of a TCM are small enough: nothing is gained by searching for smaller ones.
constexpr Bytes kSmallShareOfTcm = 24;

/// So many parts, of which the largest has `size` elements.
struct Split {
  Index parts = 1;
  Index size = 1;
};

/// The fewest parts that give each possible size. With `even`, the next even count too, for paired tiles.
std::vector<Split> splits_of(Index extent, Index grain, Index most_parts, bool even = false) {
  const Index grains = ceil_div(extent, grain);
  std::vector<Split> splits;
  for (Index parts = 1; parts <= std::min(grains, most_parts);) {
    const Index size = ceil_div(grains, parts);
    splits.push_back({parts, std::min(extent, size * grain)});
    const Index next = size == 1 ? grains + 1 : ceil_div(grains, size - 1);
    if (even && parts % 2 == 1 && parts + 1 < next && parts < most_parts)
      splits.push_back({parts + 1, splits.back().size});
    parts = next;
  }
  return splits;
}

/// One split of each of the three pixel loops.
using PixelSplit = std::array<Split, 3>;

/// For each number of tiles, the splits of the pixels that leave the fewest, and that leave the least input.
class PixelTable {
 public:
  PixelTable(const Geometry& geometry, const Loops& loops, Index tiles) : best_(tiles + 1) {
    const std::vector<Split> rows_splits = splits_of(loops[kRows], 1, tiles);
    const std::vector<Split> column_splits = splits_of(loops[kColumns], 1, tiles);
    for (const Split& batch : splits_of(loops[kBatch], 1, tiles, true)) {
      for (const Split& rows : rows_splits) {
        for (const Split& columns : column_splits) {
          const Index used = batch.parts * rows.parts * columns.parts;
          if (used > tiles) break;
          const Index pixels = batch.size * rows.size * columns.size;
          const Index input = batch.size * geometry.reach(0, rows.size, loops[kKernelRows]) *
                              geometry.reach(1, columns.size, loops[kKernelColumns]);
          offer(best_[used][0], {{pixels, batch.size * rows.size}, {batch, rows, columns}});
          offer(best_[used][1], {{pixels + input, used % 2}, {batch, rows, columns}});
        }
      }
    }
    for (Index used = 2; used <= tiles; ++used) {
      for (const int kind : {0, 1}) {
        Entry fewer = best_[used - 1][kind];
        offer(fewer, best_[used][kind]);
        best_[used][kind] = fewer;
      }
    }
  }

  template <typename Visit>
  void each_within(Index tiles, Visit visit) const {
    const auto& [fewest, compact] = best_[tiles];
    visit(fewest.split);
    if (!std::ranges::equal(fewest.split, compact.split, {}, &Split::parts, &Split::parts))
      visit(compact.split);
  }

 private:
  struct Entry {
    std::pair<Index, Index> score{std::numeric_limits<Index>::max(), 0};
    PixelSplit split;
  };

  static void offer(Entry& best, const Entry& other) {
    if (other.score < best.score) best = other;
  }

  std::vector<std::array<Entry, 2>> best_;
};

class Search {
 public:
  Search(const Geometry& geometry, const tiles::Target& target) : geometry_(geometry), target_(target) {}

  /// Returns the fewest cycles that it found.
  Cycles try_method(const Method& method, int serial_loop, Index turns) {
    plan_ = {method, {}, grains_of(method), serial_loop, turns};
    Loops loops = geometry_.loops;
    const Index grain = plan_.grains[serial_loop];
    loops[serial_loop] =
        std::min(loops[serial_loop], ceil_div(ceil_div(loops[serial_loop], grain), turns) * grain);
    const Index tiles = target_.tiles.count;
    for (const int loop : kSearched)
      splits_[loop] = splits_of(loops[loop], plan_.grains[loop], tiles, loop == kFilters);
    // Taps are split only where they are the long sum, as in a weight's gradient.
    if (taps_of(loops) <= loops[kRows] * loops[kColumns]) splits_[kKernelColumns].resize(1);
    const Loops pixel_loops{loops[kBatch],      loops[kRows],         loops[kColumns], 1, 1,
                            loops[kKernelRows], loops[kKernelColumns]};
    if (!pixels_ || pixel_loops != pixel_loops_)
      pixels_.emplace(geometry_, pixel_loops_ = pixel_loops, tiles);
    fewest_cycles_ = std::numeric_limits<Cycles>::max();
    split_from(0, tiles);
    return fewest_cycles_;
  }

  bool can_split(const Method& method, int loop, Index turns) const {
    return ceil_div(geometry_.loops[loop], grains_of(method)[loop]) >= turns;
  }

  bool has_small_plan() const {
    return front_.back().estimate.temporary_bytes <= target_.tcm.size / kSmallShareOfTcm;
  }
  Cycles fastest() const { return front_.front().estimate.cycles; }

  std::vector<Variant> variants() const {
    std::vector<Variant> variants;
    for (const auto& [estimate, plan] : front_) {
      if (!variants.empty()) {
        const auto larger = static_cast<double>(variants.back().temporary_bytes);
        if (static_cast<double>(estimate.temporary_bytes) > larger * kMemoryStep) continue;
        if (estimate.cycles > fastest() * kMostSlowdown &&
            variants.back().temporary_bytes <= target_.tcm.size / kSmallShareOfTcm)
          break;
      }
      variants.push_back(
          {estimate.cycles, estimate.temporary_bytes, describe(plan), std::make_shared<ProductPlan>(plan)});
    }
    return variants;
  }

 private:
  static constexpr std::array<int, 5> kSearched{kGroups, kKernelRows, kKernelColumns, kChannels, kFilters};

  struct Point {
    ProductEstimate estimate;
    ProductPlan plan;
  };

  Loops grains_of(const Method& method) const {
    const Index lanes = vector_lanes(target_.tiles, geometry_.x_type);
    const bool matrix = method.unit == Method::Unit::Matrix;
    const bool channels_are_groups = geometry_.loops[kChannels] == 1 && geometry_.loops[kFilters] < lanes;
    Loops grains{1, 1, 1, channels_are_groups ? lanes : 1, lanes, 1, 1, lanes};
    if (matrix && !method.swaps) grains[kFilters] = method.mode.block_out;
    // Unfolded, the taps alone can fill a block. A kernel's gradient may then split its batch, which needs no
    // halos.
    const bool taps_fill_block = method.unfolds && taps_of(geometry_.loops) >= method.mode.block_in;
    if (matrix) grains[kChannels] = taps_fill_block ? 1 : method.mode.block_in;
    return grains;
  }

  void split_from(std::size_t level, Index tiles) {
    if (level == kSearched.size())
      return pixels_->each_within(tiles, [&](const PixelSplit& split) { evaluate(split); });
    const int loop = kSearched[level];
    for (const Split& split : splits_[loop]) {
      if (split.parts > tiles) break;
      plan_.parts[loop] = split.parts;
      share_[loop] = split.size;
      split_from(level + 1, tiles / split.parts);
    }
  }

  void evaluate(const PixelSplit& pixels) {
    for (const int loop : {kBatch, kRows, kColumns}) {
      plan_.parts[loop] = pixels[loop].parts;
      share_[loop] = pixels[loop].size;
    }
    const ProductEstimate estimate = estimate_product(geometry_, plan_, share_, target_);
    fewest_cycles_ = std::min(fewest_cycles_, estimate.cycles);
    auto slower = std::ranges::upper_bound(front_, estimate.cycles, {},
                                           [](const Point& point) { return point.estimate.cycles; });
    if (slower != front_.begin() && (slower - 1)->estimate.temporary_bytes <= estimate.temporary_bytes)
      return;
    if (slower != front_.begin() && (slower - 1)->estimate.cycles == estimate.cycles) --slower;
    const auto smaller = std::find_if(slower, front_.end(), [&](const Point& point) {
      return point.estimate.temporary_bytes < estimate.temporary_bytes;
    });
    plan_.pairs_share_x = estimate.pairs_share_x;
    front_.insert(front_.erase(slower, smaller), {estimate, plan_});
  }

  static std::string describe(const ProductPlan& plan) {
    const Index tiles = pixels_of(plan.parts) * weights_of(plan.parts);
    std::string text = fmt::format("{} on {} tile{}", plan.method.name(), tiles, tiles == 1 ? "" : "s");
    const char* separator = ": ";
    for (int loop = 0; loop < kLoopCount; ++loop) {
      if (plan.parts[loop] > 1)
        text += fmt::format("{}{} / {}", std::exchange(separator, ", "), kLoopNames[loop], plan.parts[loop]);
    }
    if (plan.turns > 1) text += fmt::format("; {} in {} turns", kLoopNames[plan.serial_loop], plan.turns);
    return text;
  }

  const Geometry& geometry_;
  const tiles::Target& target_;
  ProductPlan plan_;
  Loops share_{};
  std::array<std::vector<Split>, kLoopCount> splits_;
  std::optional<PixelTable> pixels_;
  Loops pixel_loops_{};
  Cycles fewest_cycles_ = 0;
  std::vector<Point> front_;  ///< Fastest first.
};

}  // namespace

Index first_stage_run(Index parts) {
  constexpr Index kMostInOneStage = 64;
  Index fewer = 1;
  for (Index divisor = 2; parts > kMostInOneStage && divisor * divisor <= parts; ++divisor) {
    if (parts % divisor == 0) fewer = divisor;
  }
  return fewer == 1 ? 1 : parts / fewer;
}

std::vector<Variant> plan_product(const Geometry& geometry, const tiles::Target& target,
                                  const PlanOptions& options, bool fastest_only) {
  // Leaves room for the cycles per multiply-add of the slowest unit.
  constexpr Index kMostMacs = Index{1} << 54;
  if (checked_mul(pixels_of(geometry.loops), weights_of(geometry.loops)) > kMostMacs) {
    refuse("the product overflows the limit of 2^54 multiply-adds");
  }
  Search search(geometry, target);
  std::vector<std::pair<Cycles, Method>> tried;
  for (const Method& method : methods_for(geometry, target.tiles, options.partials)) {
    tried.emplace_back(search.try_method(method, kBatch, 1), method);
  }
  // Turns only cost time, so they are tried while they can still save memory that matters, and for good
  // methods.
  std::erase_if(tried,
                [&](const auto& entry) { return entry.first > search.fastest() + search.fastest() / 4; });
  for (const Index turns : kTurns) {
    if (fastest_only || search.has_small_plan()) break;
    for (const int loop : {kFilters, kChannels, kGroups, kKernelRows, kBatch, kRows}) {
      for (const auto& entry : tried) {
        if (search.can_split(entry.second, loop, turns)) search.try_method(entry.second, loop, turns);
      }
    }
  }
  return search.variants();
}

}  // namespace tilesim::kernels
