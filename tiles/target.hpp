#pragma once

#include <string>
#include <vector>

#include "exchange/fabric_spec.hpp"
#include "exchange/link_spec.hpp"
#include "memory/layout.hpp"
#include "memory/specs.hpp"
#include "tiles/unit_costs.hpp"

namespace tilesim::tiles {

/// One way to run the matrix unit: it holds a block_in x block_out block of weights and streams rows through
/// it.
struct MatrixMode {
  memory::DType input = memory::DType::Float16;
  memory::DType partials = memory::DType::Float32;
  Index block_in = 1;
  Index block_out = 1;
  double row_cycles = 1;

  double macs_per_cycle() const { return static_cast<double>(block_in * block_out) / row_cycles; }
};

struct MatrixUnitSpec {
  Index units = 1;  ///< Per tile; they share out the weight blocks.
  std::vector<MatrixMode> modes;
  Index row_grain = 1;  ///< Rows stream in groups of this many.
  double load_bytes_per_cycle = 1;
  bool load_overlaps = false;         ///< Whether the next block loads while rows stream through this one.
  Cycles block_cycles = 0;            ///< Control overhead for each weight block.
  Cycles drain_cycles = 0;            ///< To fill and drain the pipeline, for each weight block.
  Cycles start_cycles = 0;            ///< Once for each vertex.
  double grouped_macs_per_cycle = 0;  ///< Of a 16-bit mode for groups of few channels; 0 if there is none.
  Cycles image_row_cycles = 0;  ///< For each weight block, when a worker starts on another row of an image.
  bool packs_operands =
      false;  ///< Whether operands are copied into the unit's own order, even from the same tile.
  double pack_bytes_per_cycle = 0;  ///< Of that copy, for the bytes already on the tile; 0: as any other.
  bool zeroes_partials =
      false;  ///< Whether sums over taps or of 32-bit operands are cleared in a pass of their own.
  Cycles finish_cycles = 0;   ///< To start the vertex that adds up or narrows partial sums.
  Index least_channels = 0;   ///< The planner leaves a convolution of fewer input channels to the workers.
  bool output_stage = false;  ///< Whether results are finished and rounded while the next are computed.
  double efficiency = 1;      ///< The share of the modes' rates that it sustains.
  bool merges_groups = true;  ///< Whether small products of a batch share a block along its diagonal.
  std::vector<memory::Layout> layouts{memory::Layout::Flat};  ///< Those in which it takes images.
};

/// The slots for one vector, of the functions that are more than an instruction. The defaults are assumed: a
/// table look-up and a short polynomial.
struct FunctionSlots {
  double reciprocal = 5;
  double divide = 6;
  double sqrt = 6;
  double rsqrt = 5;
  double exp = 8;
  double log = 8;
  double tanh = 8;
  double sigmoid = 8;
  double erf = 10;
  double gelu_tanh = 10;
  double gelu_erf = 10;
  double trigonometric = 16;
};

/// Workers run the vector codelets. Each issues one vector instruction every `issue_cycles`: a slot.
struct VectorUnitSpec {
  Index workers = 1;
  double issue_cycles = 1;
  Bytes bytes = 8;            ///< The width of a vector.
  double main_bandwidth = 0;  ///< Bytes per second through its own port to main memory; 0 if it has none.
  double reduce_bytes_per_cycle =
      0;                      ///< Of all workers along rows of 32-bit elements; 0: a vector each slot.
  Cycles combine_cycles = 0;  ///< The further pass when workers share one row of a reduction.
  FunctionSlots slots_16;     ///< For elements of at most 16 bits.
  FunctionSlots slots_32;
  double reduce_slots_16 = 1;  ///< For each vector along a row of such elements.
  double row_slots = 10;       ///< To sum across the lanes of a vector, at the end of its rows.
  double window_slots = 1;     ///< To start on a window of a pooling, and to store its result.
  Bytes row_bytes = 128;       ///< The least part of a vector that one row of a reduction takes.
  double float16_slots = 0;  ///< To convert a vector that is loaded or stored, on a unit that lacks float16.
  double overlap = 0;  ///< The share of a product's time in which it can work for the ops before and after.

  const FunctionSlots& slots(memory::DType dtype) const { return bits_of(dtype) <= 16 ? slots_16 : slots_32; }
};

/// What a program costs in a tile's own memory. All 0 on a chip that runs its code from main memory.
struct CodeSpec {
  Bytes instruction_bytes = 0;
  Bytes pointer_bytes = 0;  ///< Of vertex state, for each operand.
  Bytes control_bytes_per_step = 0;
  Bytes exchange_bytes_per_send = 0;
  Bytes exchange_bytes_per_receive = 0;
  Bytes stack_bytes = 0;
};

struct TileSpec {
  int count = 1;
  VectorUnitSpec vector;
  MatrixUnitSpec matrix;
  CodeSpec code;
  double copy_bytes_per_cycle = 8;  ///< Of a copy within the tile.
  /// Of a copy that changes which elements are neighbours; 0: as any other.
  double shuffle_bytes_per_cycle = 0;
};

/// A set of measurements that a machine has been checked against.
struct Evidence {
  std::string set;
  std::string work;  ///< "products", "convolutions", "attention", "vector", "transfers" or "models".
  std::vector<memory::DType> dtypes;
  bool training = false;
  int most_chips = 1;
  double error = 0;  ///< The mean absolute one, on rows that no fit saw.
};

/// A machine, as an architecture file describes it.
struct Target {
  std::string name;
  std::string validation;  ///< For reports: how far this machine has been checked against measurements.
  std::vector<Evidence> evidence;
  std::vector<std::string> notes;  ///< For reports: what its file leaves out.
  int chips = 0;                   ///< 0: as many as the plan needs.
  double clock = 1e9;
  Cycles launch_latency = 0;    ///< For the chip's runtime to start a step and report its end.
  Cycles dispatch_latency = 0;  ///< For it to start each op of the step.
  Cycles strip_latency = 0;     ///< For it to go from one strip of an op to the next.
  TileSpec tiles;
  memory::TcmSpec tcm;
  memory::MainMemorySpec main;
  memory::SharedMemorySpec shared;
  memory::DmaSpec dma;
  exchange::FabricSpec fabric;
  exchange::LinkSpec links;
  std::string default_placement = "tcm";
  EnergyCosts energy;
  AreaCosts area;
};

/// The fastest mode for `input` that accumulates at least as precisely as `partials`; null if there is none.
const MatrixMode* find_matrix_mode(const TileSpec& tile, memory::DType input, memory::DType partials);

/// Elements of `dtype` in one vector.
Index vector_lanes(const TileSpec& tile, memory::DType dtype);

/// Short rows that one vector can hold side by side.
Index rows_in_vector(const TileSpec& tile);

/// One tile's best rate of multiply-adds, on whichever unit is faster.
double peak_macs_per_cycle(const TileSpec& tile, memory::DType input, memory::DType partials);

/// The time of a vertex whose busiest worker issues `slots` instructions.
Cycles slot_cycles(const TileSpec& tile, double slots);

}  // namespace tilesim::tiles
