#pragma once

#include "compiler/lowering/strip_code.hpp"

namespace tilesim::compiler {

/// The turns of a group's loop, sorted into the cases that have the same steps.
struct Turns {
  struct Case {
    Strip strip;    ///< The first of them.
    Index sum = 0;  ///< Equal for the cases that hand sums to each other.
  };
  std::vector<Case> cases;
  std::vector<int> case_of;    ///< For each turn.
  std::vector<Index> numbers;  ///< For each turn, its strip.
};

/// Leaves out the strips that a mask hides.
Turns list_turns(const Problem& problem, const Group& group, const Strips& strips,
                 const GroupOperands& operands);

/// Where the turns repeat, given a number for each that is equal where they run the same steps.
std::vector<tiles::AlikeTurns> find_alike(const Strips& strips, const Turns& turns,
                                          const std::vector<std::uint64_t>& patterns);

}  // namespace tilesim::compiler
