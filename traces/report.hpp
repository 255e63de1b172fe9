#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "traces/decisions.hpp"
#include "traces/event.hpp"
#include "traces/findings.hpp"

namespace tilesim::traces {

struct LayerReport {
  std::string name;
  std::string op;
  std::string implementation;
  std::string plan;  ///< How its matrix product is split, if it has one.
  CyclesByActivity cycles;
  CyclesByPhase phases;
  Index flops = 0;
  Index parameters = 0;
  Bytes exchange_bytes = 0;
  Bytes main_bytes = 0;
};

/// One step of the program. A step in a loop stands once, and its figures cover all its runs.
struct StepReport {
  std::string name;
  std::string kind;  ///< "compute", "exchange", "dma", "wait", "bubble", "link" or "host".
  int layer = -1;    ///< Index into Report::layers.
  Phase phase = Phase::Forward;
  int stage = 0;  ///< The pipeline stage whose program holds the step.
  Index runs = 0;
  Cycles cycles = 0;
  int tiles_used = 0;
  BytesByCategory live;       ///< Over all tiles of the chip, code included.
  Bytes live_tile_bytes = 0;  ///< On the fullest tile at this step, gaps included.
  Cycles engine_cycles = 0;   ///< The link engine's time for the collectives that this step starts.
};

/// A tile at its own worst step.
struct TileReport {
  int stage = 0;
  int tile = 0;
  BytesByCategory bytes;
  Bytes peak_bytes = 0;  ///< The categories plus the allocator's gaps.
  int peak_step = 0;
  Cycles compute_cycles = 0;  ///< Spent in its own codelets.
};

/// A block of memory and the steps over which it is live, both ends included.
struct VariableReport {
  std::string name;
  Category category = Category::Activations;
  bool in_main_memory = false;
  Bytes bytes = 0;
  Bytes fullest_tile_bytes = 0;  ///< Its share of MemoryReport::fullest_tile.
  int first_step = 0;
  int last_step = 0;
  bool in_shared_memory = false;
};

/// What fills a chip's main memory at its peak.
struct MainMemoryUse {
  Bytes weights = 0;
  Bytes optimizer_state = 0;
  Bytes cache = 0;
  Bytes activations = 0;  ///< All the rest, gaps included.
};

struct MemoryReport {
  bool fits = true;
  Bytes tile_capacity_bytes = 0;
  Bytes peak_tile_bytes = 0;
  Bytes peak_total_bytes = 0;
  Bytes peak_main_bytes = 0;
  Bytes main_capacity_bytes = 0;
  Bytes peak_shared_bytes = 0;
  Bytes shared_capacity_bytes = 0;
  int fullest_tile = 0;  ///< Index into Report::tiles.
  int peak_step = 0;     ///< The fullest tile's worst step.
  MainMemoryUse main_use;
};

struct TrafficReport {
  Bytes exchange_bytes = 0;
  Bytes main_bytes = 0;
  Bytes link_bytes = 0;  ///< Once for each link that they cross.
  Bytes host_bytes = 0;
  Bytes shared_bytes = 0;
  Bytes hop_bytes = 0;  ///< On a mesh, once for each link between routers that they cross.
};

/// One direction of a link between two routers, or a memory controller, on one chip of a stage.
struct FabricPartReport {
  int stage = 0;
  bool is_controller = false;
  int network = 0;
  std::array<int, 2> from{};
  std::array<int, 2> to{};  ///< Of a controller: as `from`.
  Bytes bytes = 0;
  Cycles busy_cycles = 0;
};

/// The network on the chip. A crossbar has no shape and no parts.
struct FabricReport {
  std::string topology = "crossbar";
  std::array<int, 2> shape{};
  std::vector<std::array<int, 2>> tiles;
  std::vector<FabricPartReport> parts;
};

struct ChipReport {
  int replica = 0;
  int stage = 0;
  CyclesByActivity cycles;
  Cycles bubble_cycles = 0;  ///< Waiting for another stage, or for the step to end.
};

/// One direction of a link.
struct LinkReport {
  int from = 0;
  int to = 0;
  Bytes bytes = 0;
  Index messages = 0;
  Cycles busy_cycles = 0;
};

/// A message's time on one link.
struct LinkEvent {
  int link = 0;  ///< Index into Report::links.
  int step = 0;  ///< The sender's.
  Cycles start = 0;
  Cycles cycles = 0;
  Bytes bytes = 0;
};

/// The figures are those of one run.
struct CollectiveReport {
  std::string name;
  std::string op;
  std::string algorithm;
  Index members = 0;
  Bytes bytes = 0;  ///< Of one member's input or result, whichever is larger.
  Index rounds = 0;
  Bytes busiest_link_bytes = 0;
  Index runs = 0;
  Cycles cycles = 0;
};

/// One tile's own time in each step, kept only for the tiles that the user asked for.
struct TileDetail {
  int tile = 0;
  std::vector<Cycles> busy_cycles;  ///< Per entry of Report::steps, for one run of the step.
};

/// Everything that one simulated step tells. The writers turn it into files.
struct Report {
  std::string model;
  std::string arch;
  std::string validation;  ///< How far that architecture has been checked against measurements.
  std::map<std::string, std::string> settings;  ///< The user's --set values.
  int chips = 1;
  int replicas = 1;
  int stages = 1;  ///< The chips of one pipeline.
  int tensor_parallel = 1;
  int context_parallel = 1;
  int expert_parallel = 1;
  std::string topology;     ///< "torus 4x4"; empty for one chip.
  double host_seconds = 0;  ///< That the inputs and results take on the busiest host link.
  int tiles_per_chip = 1;
  double clock_hertz = 1;
  double peak_flops_per_second = 0;  ///< Over all chips, in the type that most of the model's work has.

  CyclesByActivity cycles;  ///< The critical path.
  Index samples = 1;        ///< Rows per step, over all replicas and micro-batches.
  Index tokens = 0;         ///< Of all those rows; 0 if it is no language model.
  long double flops = 0;    ///< A large pod's do not fit an Index.
  Index parameters = 0;
  MemoryReport memory;
  TrafficReport traffic;
  FabricReport fabric;

  std::vector<LayerReport> layers;
  std::vector<StepReport> steps;
  std::vector<TileReport> tiles;
  std::vector<VariableReport> variables;
  Decisions decisions;
  Findings findings;
  std::vector<TileDetail> tile_details;
  std::vector<ChipReport> chip_details;
  std::vector<LinkReport> links;  ///< Those that carried anything.
  std::vector<LinkEvent> link_timeline;
  std::vector<CollectiveReport> collectives;
  std::vector<Event> timeline;  ///< In time order for each chip and engine; a long run is summarised.
  bool timeline_is_whole = true;

  /// Tensor name to .npy file, relative to the output folder.
  std::map<std::string, std::string> values;
  std::map<std::string, std::string> gradients;
  std::vector<std::string> notes;

  /// From `train`: each step's loss before its update, and the share of the test data that is classed
  /// rightly.
  std::vector<double> losses;
  std::optional<double> accuracy;

  /// The steps and link transfers that the host walked through: a measure of its time, and no part of the
  /// files.
  Index simulated_events = 0;

  /// Keeps trace.json within what a browser opens.
  static constexpr std::size_t kMostEvents = 200'000;

  /// The chips over which one stage of one replica is divided.
  int shards() const { return tensor_parallel * context_parallel * expert_parallel; }
  double seconds() const { return static_cast<double>(cycles.total()) / clock_hertz; }
};

}  // namespace tilesim::traces
