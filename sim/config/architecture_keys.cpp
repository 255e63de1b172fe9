// One line for each key of an architecture file. A range keeps cycle counts within 64 bits and the host's
// memory bounded; it does not say what is sensible.
#include "base/words.hpp"
#include "memory/dtype_key.hpp"
#include "sim/config/architecture.hpp"

namespace tilesim::sim {
namespace {

using enum Unit;

constexpr Range kDelay{0, 1e9};
constexpr Range kRate{1e-3, 1e9};
constexpr Range kOptionalRate{0, 1e9};
constexpr Range kSlots{0, 1e4};
constexpr Range kExtent{1, 65536};
constexpr Range kLinkRate{0, 1e16};
constexpr Index kMostChips = 16384;
constexpr Index kMostRouters = 1 << 17;
constexpr std::size_t kMostListed = 256;
constexpr Range kCodeSize{0, 16 * kMiB};

KeyTable mode_keys(tiles::MatrixMode& mode, const double* clock) {
  using enum memory::DType;
  KeyTable keys(clock);
  keys.add(memory::dtype_key("input", &mode.input, {Float32, Float16, BFloat16, Int16, Int8, Int4, Float8},
                             "the operands' type"));
  keys.add(memory::dtype_key("partials", &mode.partials, {Float32, Float16, BFloat16, Int32},
                             "the type of the sums"));
  keys.number("block_in", &mode.block_in, None, kExtent, "input channels of a weight block");
  keys.number("block_out", &mode.block_out, None, kExtent, "output channels of a weight block");
  keys.number("row_cycles", &mode.row_cycles, Time, kRate, "to stream one row through a block");
  return keys;
}

Key modes_key(std::vector<tiles::MatrixMode>& modes, const double* clock) {
  const auto read = [&modes, clock](const Field& value) {
    modes.clear();
    for (const Field& item : value.list()) {
      mode_keys(modes.emplace_back(), clock)
          .read({item.entries()}, {"input", "partials", "block_in", "block_out", "row_cycles"}, item.where());
    }
  };
  const auto show = [&modes, clock] {
    std::vector<std::string> items;
    for (tiles::MatrixMode& mode : modes) {
      const KeyTable keys = mode_keys(mode, clock);
      std::vector<std::string> entries;
      for (const Key& key : keys.keys()) entries.push_back(key.name + ": " + key.show());
      items.push_back("{" + join(entries) + "}");
    }
    return "[" + join(items) + "]";
  };
  return {"tiles.matrix.modes", "the types and block shapes that the matrix unit takes", read, show};
}

Key layouts_key(std::vector<memory::Layout>& layouts) {
  const auto read = [&layouts](const Field& value) {
    layouts.clear();
    for (const Field& item : value.is_text() ? std::vector{value} : value.list()) {
      layouts.push_back(static_cast<memory::Layout>(KeyTable::choose_word(item, {"flat", "crouton"})));
    }
    if (layouts.empty()) value.reject("needs at least one of flat and crouton");
  };
  const auto show = [&layouts] {
    std::vector<std::string> names;
    for (const memory::Layout layout : layouts) names.emplace_back(memory::name_of(layout));
    return "[" + join(names) + "]";
  };
  return {"tiles.matrix.layouts", "those in which the matrix unit takes images", read, show};
}

Key shape_key(std::vector<Index>& shape) {
  const auto read = [&shape](const Field& value) {
    shape.clear();
    for (const Field& item : value.list()) {
      KeyTable extent;
      extent.number("extent", &shape.emplace_back(), None, {1, kMostChips}, "");
      extent.keys().front().read(item);
    }
    if (shape.size() > 3 || Dims(shape).product() > kMostChips)
      value.reject(fmt::format("may have up to 3 axes and {} chips", kMostChips));
  };
  return {"links.shape", "of a torus or a mesh; []: the one nearest to a cube", read,
          [&shape] { return to_string(Dims(shape)); }};
}

std::vector<int> coordinates_of(const Field& value, Range range) {
  std::vector<int> numbers;
  for (const Field& item : value.list()) {
    KeyTable one;
    one.number("coordinate", &numbers.emplace_back(), None, range, "");
    one.keys().front().read(item);
  }
  return numbers;
}

std::string list_text(const std::vector<int>& numbers) {
  std::vector<std::string> words;
  for (const int number : numbers) words.push_back(std::to_string(number));
  return "[" + join(words) + "]";
}

Key grid_key(std::vector<int>& shape) {
  const auto read = [&shape](const Field& value) {
    shape = coordinates_of(value, {1, kMostRouters});
    if (!shape.empty() && (shape.size() != 2 || Index{shape[0]} * shape[1] > kMostRouters))
      value.reject(fmt::format("expected [x, y], with at most {} routers", kMostRouters));
  };
  return {"exchange.shape", "routers along x and y; []: the nearest to a square that holds the tiles", read,
          [&shape] { return list_text(shape); }};
}

Key spare_key(const std::string& lines, std::vector<int>& spare) {
  const auto read = [&spare](const Field& value) {
    spare = coordinates_of(value, {0, kMostRouters});
    if (spare.size() > kMostListed) value.reject(fmt::format("may have up to {} entries", kMostListed));
  };
  return {"exchange.spare_" + lines, "those whose routers have no tiles", read,
          [&spare] { return list_text(spare); }};
}

/// A link of no width is refused, so the default has a word of its own.
Key link_width_key(double& width) {
  KeyTable table;
  table.number("exchange.link_bytes_per_cycle", &width, BytesPerCycle, kRate,
               "one link, one way; default: exchange.bytes_per_cycle");
  Key key = table.keys().front();
  key.read = [&width, read = key.read](const Field& value) {
    KeyTable::is_default(value) ? void(width = 0) : read(value);
  };
  key.show = [&width, show = key.show] { return width > 0 ? show() : "default"; };
  return key;
}

Key controllers_key(std::vector<memory::Place>& places) {
  const auto read = [&places](const Field& value) {
    places.clear();
    if (value.list().size() > kMostListed)
      value.reject(fmt::format("may have up to {} entries", kMostListed));
    for (const Field& item : value.list()) {
      if (!item.is_list() || item.items.size() != 2) item.reject("expected places, as in [[0, 1], [5, 1]]");
      const std::vector<int> place = coordinates_of(item, {0, kMostRouters});
      places.push_back({place[0], place[1]});
    }
  };
  const auto show = [&places] {
    std::vector<std::string> items;
    for (const memory::Place place : places) items.push_back(list_text({place.x, place.y}));
    return "[" + join(items) + "]";
  };
  return {"memory.main.controllers", "their places on a mesh or a torus; []: along its two sides", read,
          show};
}

// clang-format off
void add_tile_keys(KeyTable& keys, tiles::TileSpec& tile) {
  keys.number("tiles.count", &tile.count, None, {1, 65535}, "tiles on one chip");
  keys.number("tiles.copy_bytes_per_cycle", &tile.copy_bytes_per_cycle, BytesPerCycle, kRate, "of a copy within a tile");
  keys.number("tiles.shuffle_bytes_per_cycle", &tile.shuffle_bytes_per_cycle, BytesPerCycle, kOptionalRate, "of a copy that changes which elements are neighbours; 0: as any other");
  keys.number("tiles.vector.workers", &tile.vector.workers, None, {1, 1024}, "threads that share a vertex's work");
  keys.number("tiles.vector.issue_cycles", &tile.vector.issue_cycles, Time, {1e-3, 1e4}, "between two instructions of one worker");
  keys.number("tiles.vector.bytes", &tile.vector.bytes, Size, {4, kMiB}, "the width of a vector");
  keys.number("tiles.vector.main_bandwidth", &tile.vector.main_bandwidth, Bandwidth, {0, 1e16}, "of its own port to main memory; 0: none");
  keys.number("tiles.vector.reduce_bytes_per_cycle", &tile.vector.reduce_bytes_per_cycle, BytesPerCycle, kOptionalRate, "of reducing rows of 32-bit elements; 0: a vector for each instruction");
  keys.number("tiles.vector.combine_cycles", &tile.vector.combine_cycles, Time, kDelay, "the further pass when workers share one row of a reduction");
  keys.number("tiles.vector.reduce_slots_16", &tile.vector.reduce_slots_16, None, kSlots, "for each vector along a row of elements of at most 16 bits");
  keys.number("tiles.vector.row_slots", &tile.vector.row_slots, None, kSlots, "to sum across a vector's lanes, at the end of its rows");
  keys.number("tiles.vector.window_slots", &tile.vector.window_slots, None, kSlots, "to start on a window of a pooling, and to store its result");
  keys.number("tiles.vector.row_bytes", &tile.vector.row_bytes, Size, {4, kMiB}, "the least part of a vector that one row of a reduction takes");
  keys.number("tiles.vector.overlap", &tile.vector.overlap, None, {0, 1}, "the share of a product's time in which it works for the ops before and after");
  keys.number("tiles.vector.float16_slots", &tile.vector.float16_slots, None, kSlots, "to convert a vector that is loaded or stored; 0: the unit has float16");
}

void add_function_keys(KeyTable& keys, const std::string& prefix, tiles::FunctionSlots& slots) {
  const auto add = [&](const char* name, double* member) { keys.number(prefix + name, member, None, kSlots, "instructions for one vector"); };
  add("reciprocal", &slots.reciprocal);
  add("divide", &slots.divide);
  add("sqrt", &slots.sqrt);
  add("rsqrt", &slots.rsqrt);
  add("exp", &slots.exp);
  add("log", &slots.log);
  add("tanh", &slots.tanh);
  add("sigmoid", &slots.sigmoid);
  add("erf", &slots.erf);
  add("gelu_tanh", &slots.gelu_tanh);
  add("gelu_erf", &slots.gelu_erf);
  add("trigonometric", &slots.trigonometric);
}

void add_matrix_keys(KeyTable& keys, tiles::MatrixUnitSpec& matrix, const double* clock) {
  keys.number("tiles.matrix.units", &matrix.units, None, {1, 1024}, "matrix units on one tile");
  keys.add(modes_key(matrix.modes, clock));
  keys.add(layouts_key(matrix.layouts));
  keys.number("tiles.matrix.row_grain", &matrix.row_grain, None, kExtent, "rows stream in groups of this many");
  keys.number("tiles.matrix.efficiency", &matrix.efficiency, None, {1e-3, 1}, "the share of the modes' rates that it sustains");
  keys.flag("tiles.matrix.merges_groups", &matrix.merges_groups, "small products of a batch share a block along its diagonal");
  keys.number("tiles.matrix.load_bytes_per_cycle", &matrix.load_bytes_per_cycle, BytesPerCycle, kRate, "of loading a weight block");
  keys.flag("tiles.matrix.load_overlaps", &matrix.load_overlaps, "the next block loads while rows stream");
  keys.number("tiles.matrix.block_cycles", &matrix.block_cycles, Time, kDelay, "control overhead for each weight block");
  keys.number("tiles.matrix.drain_cycles", &matrix.drain_cycles, Time, kDelay, "to fill and drain the pipeline, for each block");
  keys.number("tiles.matrix.start_cycles", &matrix.start_cycles, Time, kDelay, "once for each vertex");
  keys.number("tiles.matrix.image_row_cycles", &matrix.image_row_cycles, Time, kDelay, "for each block, when a worker starts on another row of an image");
  keys.flag("tiles.matrix.packs_operands", &matrix.packs_operands, "operands are copied into the unit's own order, even on their own tile");
  keys.number("tiles.matrix.pack_bytes_per_cycle", &matrix.pack_bytes_per_cycle, BytesPerCycle, kOptionalRate, "of that copy, for bytes that are already on the tile; 0: tiles.copy_bytes_per_cycle. Without packs_operands, only what the unit holds of a batch of products is packed; 0: nothing");
  keys.flag("tiles.matrix.zeroes_partials", &matrix.zeroes_partials, "sums over taps or of 32-bit operands are first cleared, in a pass of their own");
  keys.number("tiles.matrix.finish_cycles", &matrix.finish_cycles, Time, kDelay, "to start the vertex that adds up or narrows partial sums");
  keys.number("tiles.matrix.least_channels", &matrix.least_channels, None, {0, 65536}, "the planner leaves a convolution of fewer input channels to the workers");
  keys.flag("tiles.matrix.output_stage", &matrix.output_stage, "results are finished and rounded while the next are computed");
  keys.number("tiles.matrix.grouped_macs_per_cycle", &matrix.grouped_macs_per_cycle, None, {0, 1e9}, "in 16 bits, for groups of few channels; 0: no such mode");
}

void add_code_keys(KeyTable& keys, tiles::CodeSpec& code) {
  keys.number("tiles.code.instruction_bytes", &code.instruction_bytes, Size, kCodeSize, "one instruction of a codelet");
  keys.number("tiles.code.pointer_bytes", &code.pointer_bytes, Size, kCodeSize, "vertex state for each operand");
  keys.number("tiles.code.control_bytes_per_step", &code.control_bytes_per_step, Size, kCodeSize, "control code for each step");
  keys.number("tiles.code.exchange_bytes_per_send", &code.exchange_bytes_per_send, Size, kCodeSize, "exchange code for each fragment sent");
  keys.number("tiles.code.exchange_bytes_per_receive", &code.exchange_bytes_per_receive, Size, kCodeSize, "exchange code for each fragment received");
  keys.number("tiles.code.stack_bytes", &code.stack_bytes, Size, kCodeSize, "all stacks of one tile");
}

void add_dram_keys(KeyTable& keys, memory::DramSpec& dram) {
  keys.choice("memory.main.dram.standard", &dram.standard, {"none", "lpddr5", "gddr6", "hbm2e"}, "none (one bus), lpddr5, gddr6 or hbm2e; its values stand for the zeros below");
  keys.number("memory.main.dram.channels", &dram.channels, None, {0, 4096}, "that share memory.main.bandwidth");
  keys.number("memory.main.dram.banks", &dram.banks, None, {0, 1024}, "of one channel");
  keys.number("memory.main.dram.row", &dram.row, Size, {0, kMiB}, "of one bank");
  keys.number("memory.main.dram.burst", &dram.burst, Size, {0, kMiB}, "the least that one access moves");
  keys.number("memory.main.dram.interleave", &dram.interleave, Size, {0, kMiB}, "consecutive bytes that lie on one channel");
  keys.number("memory.main.dram.activate", &dram.activate, Time, kDelay, "tRCD, from opening a row to using it");
  keys.number("memory.main.dram.access", &dram.access, Time, kDelay, "CL, from a command to its data");
  keys.number("memory.main.dram.precharge", &dram.precharge, Time, kDelay, "tRP, to close a row");
  keys.number("memory.main.dram.row_active", &dram.row_active, Time, kDelay, "tRAS, the least that a row stays open");
  keys.number("memory.main.dram.activate_interval", &dram.activate_interval, Time, kDelay, "between two openings on a channel: tRRD, or a quarter of tFAW");
  keys.number("memory.main.dram.write_recovery", &dram.write_recovery, Time, kDelay, "tWR, from a write to closing its row");
  keys.number("memory.main.dram.turnaround", &dram.turnaround, Time, kDelay, "tWTR, between reads and writes");
  keys.number("memory.main.dram.refresh", &dram.refresh, Time, kDelay, "tRFC, of all banks");
  keys.number("memory.main.dram.refresh_interval", &dram.refresh_interval, Time, kDelay, "tREFI");
}

void add_memory_keys(KeyTable& keys, tiles::Target& target) {
  keys.number("memory.tcm.size", &target.tcm.size, Size, {1, 0x1p40}, "one tile's memory");
  keys.number("memory.tcm.alignment", &target.tcm.alignment, Size, {1, kMiB}, "of every variable; a power of two");
  keys.number("memory.tcm.reserved", &target.tcm.reserved, Size, {0, 0x1p40}, "taken by the system on each tile");
  keys.number("memory.tcm.largest_kept", &target.tcm.largest_kept, None, {0, 1}, "the share of it that one tensor may take from one op to the next");
  keys.flag("memory.tcm.persistent", &target.tcm.persistent, "weights may stay in it from one step to the next");
  keys.number("memory.shared.size", &target.shared.size, Size, {0, 0x1p50}, "a memory between the TCMs and main memory; 0: none");
  keys.number("memory.shared.bandwidth", &target.shared.bandwidth, Bandwidth, {0, 1e16}, "shared by all tiles");
  keys.number("memory.shared.write_bandwidth", &target.shared.write_bandwidth, Bandwidth, {0, 1e16}, "0: as for reads");
  keys.number("memory.shared.latency", &target.shared.latency, Time, kDelay, "from a request to its first byte");
  keys.number("memory.main.size", &target.main.size, Size, {0, 0x1p50}, "one chip's main memory; 0: none");
  keys.number("memory.main.bandwidth", &target.main.bandwidth, Bandwidth, {0, 1e16}, "shared by all requesters of one chip");
  keys.number("memory.main.efficiency", &target.main.efficiency, None, {1e-3, 1}, "the share of that bandwidth that is achieved");
  keys.number("memory.main.latency", &target.main.latency, Time, kDelay, "from a request to its first byte");
  keys.add(controllers_key(target.main.controllers));
  add_dram_keys(keys, target.main.dram);
  keys.number("memory.dma.setup", &target.dma.setup, Time, kDelay, "from the start of a transfer to its first request");
  keys.number("memory.dma.burst", &target.dma.burst, Size, {0, kGiB}, "the least that one contiguous run costs");
}

void add_exchange_keys(KeyTable& keys, exchange::FabricSpec& fabric) {
  keys.choice("exchange.topology", &fabric.topology, {"crossbar", "mesh", "torus"}, "crossbar, mesh or torus");
  keys.add(grid_key(fabric.shape));
  keys.add(spare_key("columns", fabric.spare_columns));
  keys.add(spare_key("rows", fabric.spare_rows));
  keys.number("exchange.networks", &fabric.networks, None, {1, 2}, "network 0 routes along x first, and network 1 along y");
  keys.flag("exchange.one_way", &fabric.one_way, "on a torus, network 0 only rises and network 1 only falls");
  keys.number("exchange.bytes_per_cycle", &fabric.bytes_per_cycle, BytesPerCycle, kRate, "that a tile sends, and that it receives, on each network");
  keys.add(link_width_key(fabric.link_bytes_per_cycle));
  keys.number("exchange.dma_bytes_per_cycle", &fabric.dma_bytes_per_cycle, BytesPerCycle, kOptionalRate, "the most that one tile of a mesh or a torus asks of memory; 0: no limit");
  keys.flag("exchange.paired_receive", &fabric.paired_receive, "on a crossbar, neighbours that want the same data get it twice as fast");
  keys.number("exchange.latency", &fabric.latency, Time, kDelay, "from a tile to its neighbour");
  keys.number("exchange.latency_per_hop", &fabric.latency_per_hop, Time, kDelay, "added per hop; n tiles of a crossbar are sqrt(n) hops across");
  keys.number("exchange.sync_latency", &fabric.sync_latency, Time, kDelay, "a barrier among neighbouring tiles");
  keys.number("exchange.sync_per_hop", &fabric.sync_per_hop, Time, kDelay, "added per hop across the tiles that meet");
  keys.number("exchange.cycles_per_fragment", &fabric.cycles_per_fragment, Time, kDelay, "the least that a receiver spends on one run");
}

void add_cost_keys(KeyTable& keys, tiles::EnergyCosts& energy, tiles::AreaCosts& area) {
  constexpr Range kCost{0, 1e9};
  keys.number("energy.pj_per_mac_8", &energy.mac_8, None, kCost, "a multiply-add of operands of 8 bits or fewer");
  keys.number("energy.pj_per_mac_16", &energy.mac_16, None, kCost, "a multiply-add of 16-bit operands");
  keys.number("energy.pj_per_mac_32", &energy.mac_32, None, kCost, "a multiply-add of 32-bit operands");
  keys.number("energy.pj_per_vector_op", &energy.vector_op, None, kCost, "other arithmetic on one element");
  keys.number("energy.pj_per_tcm_byte", &energy.tcm_byte, None, kCost, "read or written");
  keys.number("energy.pj_per_exchange_byte", &energy.exchange_byte, None, kCost, "received from another tile");
  keys.number("energy.pj_per_hop_byte", &energy.hop_byte, None, kCost, "through a router and its link; on a mesh or a torus, in place of pj_per_exchange_byte");
  keys.number("energy.pj_per_shared_byte", &energy.shared_byte, None, kCost, "to or from the shared memory");
  keys.number("energy.pj_per_main_byte", &energy.main_byte, None, kCost, "to or from main memory");
  keys.number("energy.pj_per_link_byte", &energy.link_byte, None, kCost, "over one link");
  keys.number("energy.pj_per_tile_cycle", &energy.tile_cycle, None, kCost, "the clock of one tile, busy or not");
  keys.number("energy.leakage_watts_per_mm2", &energy.leakage_watts_per_mm2, None, kCost, "of the whole die");
  keys.number("area.mm2_per_tcm_mib", &area.tcm_mib, None, kCost, "SRAM");
  keys.number("area.mm2_per_shared_mib", &area.shared_mib, None, kCost, "the shared memory");
  keys.number("area.mm2_per_tile", &area.tile, None, kCost, "a tile's logic, without its matrix and vector units");
  keys.number("area.mm2_per_mac", &area.mac, None, kCost, "for each 16-bit multiply-add a cycle of the matrix units");
  keys.number("area.mm2_per_vector_byte", &area.vector_byte, None, kCost, "for each byte a cycle of the vector unit");
  keys.number("area.mm2_per_exchange_byte", &area.exchange_byte, None, kCost, "for each byte a cycle that a tile sends");
  keys.number("area.mm2_per_router_byte", &area.router_byte, None, kCost, "a router, for each byte a cycle of a link; on a mesh or a torus, in place of mm2_per_exchange_byte");
  keys.number("area.mm2_per_main_gb_per_s", &area.main_gb_per_s, None, kCost, "the interface to main memory");
  keys.number("area.mm2_rest", &area.rest, None, kCost, "once on a chip: links, host interface and control");
}

void add_link_keys(KeyTable& keys, exchange::LinkSpec& links) {
  keys.choice("links.topology", &links.topology, {"ring", "line", "ladder", "torus", "mesh"}, "ring, line, ladder, torus or mesh");
  keys.number("links.axes", &links.axes, None, {2, 3}, "of a torus or a mesh");
  keys.add(shape_key(links.shape));
  keys.number("links.wrap_from", &links.wrap_from, None, {0, kMostChips}, "a torus or a ladder closes axes of at least this length; 0: a torus all, a ladder none");
  keys.number("links.bandwidth", &links.wire.bandwidth, Bandwidth, kLinkRate, "one link, one way; 0: no links");
  keys.number("links.latency", &links.wire.latency, Time, kDelay, "of one hop");
  keys.number("links.setup", &links.setup, Time, kDelay, "from when both ends of a transfer are ready to its first byte");
  keys.number("links.rung.bandwidth", &links.rung.bandwidth, Bandwidth, kLinkRate, "along the first of several axes; 0: links.bandwidth");
  keys.number("links.rung.latency", &links.rung.latency, Time, kDelay, "along the first of several axes; 0: links.latency");
  keys.number("links.rack.chips", &links.rack_chips, None, {0, kMostChips}, "beyond so many, the topology repeats in a ring of racks; 0: never");
  keys.number("links.rack.bandwidth", &links.rack.bandwidth, Bandwidth, kLinkRate, "from a chip to its counterpart in the next rack; 0: links.bandwidth");
  keys.number("links.rack.latency", &links.rack.latency, Time, kDelay, "to the next rack; 0: links.latency");
  keys.number("links.rack.barrier", &links.rack_barrier, Time, kDelay, "what each rack after the first adds to a collective's start");
  keys.number("links.collective_setup", &links.collective_setup, Time, kDelay, "to start a collective, once its members have met");
  keys.flag("links.engine", &links.engine, "whether a chip runs collectives without its tiles, and so beside their work");
  keys.number("links.host.bandwidth", &links.host.bandwidth, Bandwidth, kLinkRate, "between the host and one chip; 0: takes no time");
  keys.number("links.host.latency", &links.host.latency, Time, kDelay, "of each tensor to or from the host");
}

}  // namespace

KeyTable architecture_keys(tiles::Target& target) {
  KeyTable keys(&target.clock);
  keys.number("clock", &target.clock, Frequency, {1e3, 1e11}, "of the tiles and the fabric");
  keys.number("chips", &target.chips, None, {0, kMostChips}, "0: as many as the plan needs");
  keys.number("launch_latency", &target.launch_latency, Time, kDelay, "what the runtime adds to every step");
  keys.number("dispatch_latency", &target.dispatch_latency, Time, kDelay, "what it adds to each op of the step");
  keys.number("strip_latency", &target.strip_latency, Time, kDelay, "what it takes from one strip of an op to the next");
  keys.word("placement", &target.default_placement, {"tcm", "main", "auto"}, "the default of plan.placement");
  add_tile_keys(keys, target.tiles);
  add_function_keys(keys, "tiles.vector.slots_16.", target.tiles.vector.slots_16);
  add_function_keys(keys, "tiles.vector.slots_32.", target.tiles.vector.slots_32);
  add_matrix_keys(keys, target.tiles.matrix, &target.clock);
  add_code_keys(keys, target.tiles.code);
  add_memory_keys(keys, target);
  add_exchange_keys(keys, target.fabric);
  add_cost_keys(keys, target.energy, target.area);
  add_link_keys(keys, target.links);
  return keys;
}
// clang-format on

void add_mode_keys(KeyTable& keys, tiles::Target& target) {
  for (tiles::MatrixMode& mode : target.tiles.matrix.modes) {
    const KeyTable fields = mode_keys(mode, &target.clock);
    for (Key key : fields.keys()) {
      if (!key.number) continue;
      key.name =
          fmt::format("{}.{}_{}.{}", kModeSection, name_of(mode.input), name_of(mode.partials), key.name);
      keys.add(std::move(key));
    }
  }
}

KeyTable settable_keys(tiles::Target& target) {
  KeyTable keys = architecture_keys(target);
  add_mode_keys(keys, target);
  return keys;
}

}  // namespace tilesim::sim
