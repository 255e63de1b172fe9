#pragma once

#include <map>
#include <string>

#include "compiler/schedule/schedule.hpp"

namespace tilesim::compiler {

/// What a group costs, from lowering and pricing one typical strip of it on its own.
struct GroupCost {
  bool possible = true;  ///< False if an op cannot be cut so.
  Index strips = 1;
  double work = 0;   ///< Cycles of the tiles, over all strips.
  double dma = 0;    ///< Cycles of the DMA engine.
  double start = 0;  ///< Of those, what must pass before the first strip can begin, and after the last.
  Bytes bytes = 0;   ///< Of the TCM, beside the buffers that are held.
  Bytes streamed_bytes = 0;  ///< Of those, what a second strip in flight would need again.

  /// The time that the search minimises, with `available` bytes for double buffering.
  double cycles(Bytes available) const;
};

/// Which of a group's operands are whole in the TCM. The others come from main memory, and return to it.
struct Holding {
  std::vector<std::vector<bool>> inputs;  ///< For each task and input.
  std::vector<bool> outputs;

  static Holding all(const Problem& problem, const Group& group, bool held);
  static Holding of(const Problem& problem, const Residency& residency, const Group& group);
};

/// Equal groups are probed once.
class Prober {
 public:
  explicit Prober(const Problem& problem) : problem_(problem) {}

  const GroupCost& cost(const std::vector<int>& forms, const Group& group, const Holding& holding);

 private:
  std::string key_of(const std::vector<int>& forms, const Group& group, const Holding& holding) const;
  GroupCost probe(const std::vector<int>& forms, const Group& group, const Holding& holding) const;

  const Problem& problem_;
  std::map<std::string, GroupCost> known_;
};

}  // namespace tilesim::compiler
