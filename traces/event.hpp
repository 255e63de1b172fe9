#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim::traces {

/// What a chip is doing, or waiting for. Every cycle of a chip belongs to exactly one.
enum class Activity : std::uint8_t { Compute, Exchange, Sync, Dma, Link };
inline constexpr std::array<std::string_view, 5> kActivityNames{"compute", "exchange", "sync", "dma", "link"};

enum class Phase : std::uint8_t { Forward, Backward, Update };
inline constexpr std::array<std::string_view, 3> kPhaseNames{"forward", "backward", "update"};

/// What a tile's bytes are for. Those from VertexCode on are held for the whole run.
enum class Category : std::uint8_t {
  Weights,
  OptimizerState,
  Activations,
  Temporaries,
  ExchangeBuffers,
  VertexCode,
  VertexState,
  ControlCode,
  ExchangeCode,
  Stacks,
  Reserved,
};
inline constexpr std::array<std::string_view, 11> kCategoryNames{
    "weights",      "optimizer_state", "activations",   "temporaries", "exchange_buffers", "vertex_code",
    "vertex_state", "control_code",    "exchange_code", "stacks",      "reserved"};

/// One count for each value of an enumeration.
template <typename Enum, std::size_t Size>
struct Tally {
  std::array<Index, Size> counts{};

  Index& operator[](Enum key) { return counts[static_cast<std::size_t>(key)]; }
  Index operator[](Enum key) const { return counts[static_cast<std::size_t>(key)]; }
  Tally& operator+=(const Tally& other) {
    for (std::size_t key = 0; key < Size; ++key) counts[key] += other.counts[key];
    return *this;
  }
  Index total() const {
    Index sum = 0;
    for (const Index count : counts) sum += count;
    return sum;
  }
  bool operator==(const Tally&) const = default;
};

using CyclesByActivity = Tally<Activity, kActivityNames.size()>;
using CyclesByPhase = Tally<Phase, kPhaseNames.size()>;
using BytesByCategory = Tally<Category, kCategoryNames.size()>;

/// Where an event happens. Events of one engine never overlap; DMA's loads and stores run beside the tiles.
enum class Engine : std::uint8_t { Tiles, Loads, Stores };
inline constexpr std::array<std::string_view, 3> kEngineNames{"tiles", "loads", "stores"};

/// A stretch of simulated time.
struct Event {
  int chip = 0;
  int step = 0;  ///< Index into Report::steps.
  Engine engine = Engine::Tiles;
  Activity activity = Activity::Compute;
  Cycles start = 0;
  Cycles cycles = 0;
  int layer = -1;  ///< In a repeat, that of the turn and not of the step.
  /// It stands for many turns of a loop: all their time in this layer and activity, laid end to end.
  bool is_summary = false;
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  /// For the timeline.
  virtual void record(const Event& event) = 0;
  /// For the totals: time that the tiles spent on one step. Its start means nothing.
  virtual void count(const Event& event) = 0;
};

}  // namespace tilesim::traces
