#pragma once

#include <optional>
#include <vector>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// Bytes that are needed from one step to another, both included.
struct Block {
  int first = 0;
  int last = 0;
  Bytes size = 0;
  Bytes address = 0;
};

/// Addresses for blocks whose lives are all known. It leaves fewer gaps than an Arena, and takes longer.
class Packing {
 public:
  /// Places the largest blocks first, from `base` up and without limit.
  Packing(std::vector<Block> blocks, int steps, Bytes base);

  const Block& block(int number) const { return blocks_[number]; }
  /// The end of the highest block.
  Bytes top() const;

  /// Lets a block live at least from `first` to `last`, at whichever address below `limit` has room for that.
  /// The blocks that it then meets may move too. Changes nothing, and returns false, if that finds no room.
  bool prolong(int number, int first, int last, Bytes limit);

 private:
  /// The smallest gap that is free throughout the block's life.
  std::optional<Bytes> find_room(int number, const Block& block, Bytes limit) const;

  /// Places the block anew, with all that it meets, largest first.
  bool place_with_neighbours(int number, Bytes limit);
  template <typename Visit>
  void each_neighbour(int number, const Block& block, Visit visit) const;

  std::vector<Block> blocks_;
  std::vector<Bytes> live_;  ///< At each step, above the floor.
  Bytes floor_;              ///< Below it lie the blocks that live throughout.
  std::vector<std::vector<int>> alive_in_period_;
  std::vector<std::vector<int>> born_in_period_;
};

/// How many pairs of blocks live at once, apart from those that live throughout. Packing takes time in
/// proportion.
Index count_meetings(const std::vector<Block>& blocks, int steps);

}  // namespace tilesim::memory
