#pragma once

#include <cmath>
#include <deque>
#include <unordered_map>

#include "compiler/cost/probe.hpp"

namespace tilesim::compiler {

/// What a group is chosen by, before its neighbours are known.
struct Wish {
  Bytes room = 0;       ///< Beside the buffers that are held.
  double exposure = 1;  ///< The share of its first loads and last stores that its neighbours will not hide.
  /// A loop that loads keeps all later loads from starting before it, which may cost more than its strips
  /// gain.
  bool avoids_strips = false;
};

double cycles_of(const GroupCost& cost, const Wish& wish, const tiles::Target& target);

/// The ways to run each group, from whole to ever finer strips. Equal groups share them, and they are probed
/// only as far as they are asked for. They do not depend on the size of the TCM, so more room never takes one
/// away.
class Options {
 public:
  struct Memo;

  Options(const Problem& problem, Memo& memo);

  /// The fastest within the room, or else the smallest. Null for several tasks that cannot be cut together.
  const Option* best(int first, int last, const Holding& holding, const Wish& wish);
  /// One task in its fastest variant.
  const Option& whole(int task, const Holding& holding);

 private:
  /// The cuts that halve the strips once more than the level before.
  struct Level {
    std::vector<Option> options;
    std::vector<Dims> blocks_to_halve;
  };
  struct Known {
    Group group;
    Holding holding;
    std::map<const Variant*, Option> wholes;
    std::array<std::deque<Level>, 2> levels;  ///< The second are frugal.
  };

  /// The best of the options seen so far.
  struct Leader {
    Wish wish;
    const Option* option = nullptr;
    double cycles = std::numeric_limits<double>::infinity();

    bool fits() const { return !std::isinf(cycles); }
    void offer(const Option& other, const tiles::Target& target);
  };

  Known& find(int first, int last, const Holding& holding);
  const Option& whole(Known& known, const Variant* variant);
  const Option* smaller_variant(Known& known, Bytes room);
  bool may_cut(const Known& known) const;
  const Level& level(Known& known, bool is_frugal, std::size_t depth);
  void descend(Known& known, bool is_frugal, Leader& leader);

  const Problem& problem_;
  Memo& memo_;
  std::vector<int> numbers_;  ///< The memo's, for each kind.
  std::string key_;
};

/// It outlives a graph, for others with the same target, plan and Fronts::Memo.
struct Options::Memo {
  std::unordered_map<std::string, int> kinds;
  int kind_count = 0;
  std::unordered_map<std::string, Known> known;
};

}  // namespace tilesim::compiler
