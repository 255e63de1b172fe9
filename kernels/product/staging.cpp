#include "kernels/product/staging.hpp"

#include "memory/overlap.hpp"

namespace tilesim::kernels {
namespace {

/// For each tile. Below this, the code that is saved is not worth a second exchange. Assumed.
constexpr Index kMostDirectMessages = 96;

Index most_messages(const Mapping& source, const memory::View& view, const Mapping& destination,
                    const Box& window, int tiles) {
  Index most = 0;
  for (const auto& received : measure_overlap(source, view, destination, window, tiles).received)
    most = std::max<Index>(most, received.messages);
  return most;
}

Index most_messages(const ProgramBuilder& builder, const Value& value, const Mapping& destination) {
  Index most = 0;
  for (const Piece& piece : value.pieces()) {
    most = std::max(most, most_messages(builder.variable(piece.variable).mapping, piece.view, destination,
                                        piece.box(), builder.target().tiles.count));
  }
  return most;
}

}  // namespace

Need staged_if_scattered(ProgramBuilder& builder, Need need) {
  const int tiles = builder.target().tiles.count;
  if (tiles <= kMostDirectMessages || builder.is_unplaced(need.value)) return need;
  const Index direct = most_messages(builder, need.value, need.mapping);
  if (direct <= kMostDirectMessages) return need;
  const Mapping stage{need.mapping.grid.ownership(), need.mapping.first_tile};
  const Dims& shape = stage.shape();
  const Index staged =
      most_messages(builder, need.value, stage) +
      most_messages(stage, memory::View::dense(shape), need.mapping, Box::whole(shape), tiles);
  if (staged * 3 < direct * 2)
    need.value = builder.value_of(builder.copy(need.value, stage, Category::Temporaries));
  return need;
}

}  // namespace tilesim::kernels
