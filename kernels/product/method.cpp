#include "kernels/product/method.hpp"

namespace tilesim::kernels {
namespace {

/// The grouped mode slides a window of 4 taps over 4 channel pairs. Published: PopLibs' SLIC vertex, as are
/// its 20 slots for each row of the image.
constexpr Index kGroupedWidth = 4;
constexpr Index kGroupedRowSlots = 20;
/// Published: PopLibs' dot-product vertex spends 6 to 10 slots on each result.
constexpr double kSlotsPerDotProduct = 8;
/// Published: PopLibs' general reduction starts in 33 slots.
constexpr double kVectorStartSlots = 33;
/// A load and an add for each vector of partial sums. Assumed.
constexpr double kSlotsPerPartial = 2;

double as_real(Index count) { return static_cast<double>(count); }

/// A product as the matrix unit sees it: so many weight blocks, with so many rows streamed through each.
struct Passes {
  Index blocks = 0;
  Index rows = 0;
  Index image_rows = 0;  ///< Stretches of `rows` that a worker must set up one by one.
};

Passes passes_of(const Method& method, const Loops& share, const tiles::MatrixUnitSpec& unit) {
  const tiles::MatrixMode& mode = method.mode;
  const Index taps = method.unfolds ? 1 : taps_of(share);
  const Index depth = share[kChannels] * taps_of(share) / taps;
  const Index held = method.swaps ? pixels_of(share) : share[kFilters];
  // Groups that are smaller than a block lie along its diagonal.
  const Index merged = method.swaps || !unit.merges_groups
                           ? 1
                           : std::max<Index>(1, std::min(mode.block_in / depth, mode.block_out / held));
  return {ceil_div(share[kGroups], merged) * taps * ceil_div(depth, mode.block_in) *
              ceil_div(held, mode.block_out),
          method.swaps ? share[kFilters] : pixels_of(share), taps > 1 ? share[kBatch] * share[kRows] : 0};
}

double matrix_cycles(const Method& method, const Loops& share, const tiles::TileSpec& tile) {
  const tiles::MatrixUnitSpec& unit = tile.matrix;
  const tiles::MatrixMode& mode = method.mode;
  const Passes passes = passes_of(method, share, unit);
  const double load =
      as_real(bytes_of(mode.input, mode.block_in * mode.block_out)) / unit.load_bytes_per_cycle;
  const auto block_cycles = [&](Index sharing_units) {
    const Index rows = ceil_div(passes.rows, sharing_units);
    const double stream =
        mode.row_cycles / unit.efficiency * as_real(round_up(rows, unit.row_grain)) +
        as_real(unit.image_row_cycles * ceil_div(passes.image_rows, sharing_units * tile.vector.workers));
    return as_real(unit.block_cycles) +
           (unit.load_overlaps ? std::max(load, stream) : load + stream + as_real(unit.drain_cycles));
  };
  // Several units take different blocks, or different rows of the same block.
  double cycles = as_real(ceil_div(passes.blocks, unit.units)) * block_cycles(1);
  if (unit.units > 1) cycles = std::min(cycles, as_real(passes.blocks) * block_cycles(unit.units));
  if (unit.load_overlaps) cycles += load + as_real(unit.drain_cycles);
  if (method.unfolds) {
    const Index patches = pixels_of(share) * share[kGroups] * taps_of(share) * share[kChannels];
    cycles += as_real(bytes_of(mode.input, patches)) / tile.copy_bytes_per_cycle;
  }
  if (method.packs_held) {
    const Index held =
        share[kGroups] * share[kChannels] * (method.swaps ? pixels_of(share) : share[kFilters]);
    cycles += as_real(bytes_of(mode.input, held)) / unit.pack_bytes_per_cycle;
  }
  if (unit.zeroes_partials && (passes.image_rows > 0 || bits_of(mode.input) > 16))
    cycles += as_real(bytes_of(mode.partials, outputs_of(share))) / tile.copy_bytes_per_cycle;
  return as_real(unit.start_cycles) + cycles;
}

double grouped_cycles(const Loops& share, const tiles::TileSpec& tile) {
  const tiles::MatrixUnitSpec& unit = tile.matrix;
  const Index passes = share[kKernelRows] * ceil_div(share[kKernelColumns], kGroupedWidth) *
                       ceil_div(share[kGroups] * share[kChannels] * share[kFilters], kGroupedWidth);
  const double stream =
      as_real(pixels_of(share) * kGroupedWidth * kGroupedWidth) / unit.grouped_macs_per_cycle;
  const Index rows = ceil_div(share[kBatch] * share[kRows], tile.vector.workers);
  const double pass =
      as_real(unit.block_cycles) + stream + as_real(rows * kGroupedRowSlots) * tile.vector.issue_cycles;
  return as_real(unit.start_cycles) + as_real(passes) * pass;
}

/// Vectors run along the channels, one dot product for each output, or else along the outputs.
double vector_cycles(const Method& method, const Loops& share, const tiles::TileSpec& tile) {
  const Index lanes = vector_lanes(tile, method.mode.input);
  const Index workers = tile.vector.workers;
  const double along_channels =
      as_real(ceil_div(outputs_of(share), workers)) *
      (as_real(taps_of(share) * ceil_div(share[kChannels], lanes)) + kSlotsPerDotProduct);
  // One element of x serves a whole row of the vector, so groups that have several filters take rows of their
  // own.
  const Index rows = rows_in_vector(tile);
  const Index vectors = share[kFilters] == 1 || share[kGroups] == 1
                            ? ceil_div(share[kGroups] * share[kFilters], lanes)
                            : ceil_div(share[kGroups] * ceil_div(share[kFilters] * rows, lanes), rows);
  const double along_outputs = as_real(ceil_div(pixels_of(share) * vectors, workers)) *
                               (as_real(taps_of(share) * share[kChannels]) + kSlotsPerDotProduct);
  return (kVectorStartSlots + std::min(along_channels, along_outputs)) * tile.vector.issue_cycles;
}

/// Signed and unsigned codes share a mode. Assumed: 16-bit codes without one take two passes of the 8-bit
/// mode, and 8-bit floats are widened as they are loaded.
std::optional<tiles::MatrixMode> mode_for(const tiles::TileSpec& tile, DType input, DType partials) {
  using enum DType;
  std::vector<DType> kinds{input};
  if (is_narrow(input) && is_float(input)) kinds = {Float8, Float16, BFloat16};
  if (is_narrow(input) && !is_float(input))
    kinds = {bits_of(input) == 4 ? Int4 : bits_of(input) == 8 ? Int8 : Int16, Int8};
  for (const DType kind : kinds) {
    const tiles::MatrixMode* found = find_matrix_mode(tile, kind, partials);
    if (found == nullptr) continue;
    tiles::MatrixMode mode = *found;
    if (bits_of(input) > bits_of(kind)) mode.row_cycles *= 2;
    if (is_narrow(input)) mode.partials = partials;
    return mode;
  }
  return std::nullopt;
}

}  // namespace

DType exact_sums(DType input) {
  return is_float(input) || bits_of(input) == 16 ? DType::Float32 : DType::Int32;
}

std::string_view Method::name() const {
  if (unit != Unit::Matrix) return unit == Unit::Vector ? "vector unit" : "grouped mode";
  if (unfolds) return swaps ? "matrix unit, unfolded and swapped" : "matrix unit, unfolded";
  return swaps ? "matrix unit, swapped" : "matrix unit";
}

std::vector<Method> methods_for(const Geometry& geometry, const tiles::TileSpec& tile, DType partials) {
  const Loops& loops = geometry.loops;
  const DType input = geometry.x_type;
  if (is_narrow(input) || input == DType::Int32) {
    partials = exact_sums(input);
  } else if (bits_of(partials) <= bits_of(input)) {
    partials = input;
  }
  const tiles::MatrixMode plain{input, partials};
  const std::optional<tiles::MatrixMode> mode = mode_for(tile, input, partials);
  std::vector<Method> methods;
  const bool one_tap = taps_of(loops) == 1;
  const bool long_kernel = taps_of(loops) > loops[kRows] * loops[kColumns];
  if (mode && (one_tap || long_kernel || loops[kChannels] >= tile.matrix.least_channels)) {
    methods.push_back({Method::Unit::Matrix, *mode});
    // Taps are worth unfolding where the channels do not fill a block, or the kernel is the larger image.
    const bool unfolds = !one_tap && (loops[kChannels] < mode->block_in || long_kernel);
    if (unfolds) methods.push_back({Method::Unit::Matrix, *mode, true});
    if (unfolds || one_tap) methods.push_back({Method::Unit::Matrix, *mode, unfolds, true});
  }
  // Weights lie ready in the unit's own order. What it holds of a batch of products, as in attention, does
  // not.
  for (Method& method : methods)
    method.packs_held =
        geometry.is_batch && !tile.matrix.packs_operands && tile.matrix.pack_bytes_per_cycle > 0;
  const bool few_channels = loops[kChannels] <= kGroupedWidth && loops[kFilters] <= kGroupedWidth;
  if (tile.matrix.grouped_macs_per_cycle > 0 && bits_of(input) <= 16 && few_channels && !one_tap) {
    methods.push_back({Method::Unit::Grouped, plain});
  }
  methods.push_back({Method::Unit::Vector, plain});
  return methods;
}

Cycles method_cycles(const Method& method, const Loops& share, const tiles::TileSpec& tile) {
  if (method.unit == Method::Unit::Matrix) return whole_cycles(matrix_cycles(method, share, tile));
  return whole_cycles(method.unit == Method::Unit::Grouped ? grouped_cycles(share, tile)
                                                           : vector_cycles(method, share, tile));
}

Cycles summing_cycles(Index elements, Index parts, DType partials, DType result,
                      const tiles::TileSpec& tile) {
  if (parts == 1 && partials == result) return slot_cycles(tile, kVectorStartSlots);
  const Index additions = ceil_div(elements, vector_lanes(tile, partials)) * parts;
  return tile.matrix.finish_cycles +
         slot_cycles(
             tile, kVectorStartSlots + kSlotsPerPartial * as_real(ceil_div(additions, tile.vector.workers)));
}

}  // namespace tilesim::kernels
