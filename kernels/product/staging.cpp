#include "kernels/product/staging.hpp"

#include "memory/overlap.hpp"

namespace tilesim::kernels {
namespace {

/// For each tile. Below this, the code that is saved is not worth a second exchange. Assumed.
constexpr Index kMostDirectMessages = 96;

Index most_messages(const Mapping& source, const memory::View& view, const Mapping& destination,
                    const Box& window, int tiles) {
  const memory::Overlap overlap = measure_overlap(source, view, destination, window, tiles);
  return std::ranges::max(overlap.received, {}, &memory::Flow::messages).messages;
}

Index most_messages(const ProgramBuilder& builder, const Value& value, const Mapping& destination) {
  Index most = 0;
  for (const Piece& piece : value.pieces()) {
    most = std::max(most, most_messages(builder.variable(piece.variable).mapping, piece.view, destination,
                                        piece.box(), builder.target().tiles.count));
  }
  return most;
}

/// The ways in which the tiles that want the same cell can share it out: as evenly as can be, or along any
/// one axis that is long enough.
std::vector<Grid> ways_to_share(const Grid& wanted) {
  std::vector<Grid> ways{wanted.ownership()};
  const std::vector<int>& copies = wanted.copies();
  const Grid cells = Grid(wanted.shape(), wanted.cuts(), {copies.front()}).ownership();
  for (int axis = 0; axis < cells.rank(); ++axis) {
    if (cells.cuts(axis).front().size() < std::ssize(copies)) continue;
    memory::AxisCuts parts;
    for (const memory::Cut& cell : cells.cuts(axis)) {
      for (const memory::Cut& part : memory::cut_evenly(cell.size(), std::ssize(copies), 1)) {
        parts.push_back(
            {cell.begin + part.begin, cell.begin + part.end, cell.tile + copies[part.tile] - copies.front()});
      }
    }
    const Grid way = cells.with_axis(axis, cells.shape()[axis], std::move(parts));
    if (std::ranges::count(ways, way) == 0) ways.push_back(way);
  }
  return ways;
}

}  // namespace

Need staged_if_scattered(ProgramBuilder& builder, Need need) {
  const int tiles = builder.target().tiles.count;
  if (tiles <= kMostDirectMessages || builder.is_unplaced(need.value)) return need;
  const Index direct = most_messages(builder, need.value, need.mapping);
  if (direct <= kMostDirectMessages) return need;
  const Dims& shape = need.mapping.shape();
  std::optional<Mapping> best;
  Index fewest = direct * 2 / 3;
  for (const Grid& grid : ways_to_share(need.mapping.grid)) {
    const Mapping stage{grid, need.mapping.first_tile};
    const Index messages =
        most_messages(builder, need.value, stage) +
        most_messages(stage, memory::View::dense(shape), need.mapping, Box::whole(shape), tiles);
    if (messages >= fewest) continue;
    fewest = messages;
    best = stage;
  }
  if (best) need.value = builder.value_of(builder.copy(need.value, *best, Category::Temporaries));
  return need;
}

}  // namespace tilesim::kernels
