#pragma once

#include "compiler/lowering/schedule.hpp"

namespace tilesim::compiler {

/// One turn of a group's loop.
struct Strip {
  Dims position;  ///< Which block along each axis.
  Coverage coverage = Coverage::All;
  bool continues = false;
  bool finishes = true;
};

/// Where the strips of a group lie in every operand of its members. Strips are numbered in the order in which
/// they run. What is made for one strip moves with the counter of the loop at `depth`.
class Strips {
 public:
  Strips(const TaskGraph& graph, const Group& group, int depth);

  /// False if some strip would read nothing, or would cut an earlier member where that cannot be cut.
  bool are_possible() const;
  /// How many blocks each axis has.
  const Dims& counts() const { return counts_; }
  /// The axes that have several, slowest first.
  const Dims& order() const { return order_; }
  bool is_reduction(Index axis) const;
  /// How many consecutive strips add up to one block of the results.
  Index strips_per_sum() const;
  /// The difference in number between neighbours along the axis.
  Index stride(Index axis) const { return strides_[axis]; }
  Dims position_of(Index number) const;
  /// Its part of the last member's space.
  Box box(const Dims& position) const;
  Coverage coverage(const Dims& position) const;
  /// Where a mask leaves strips out: the number that each turn of the loop has.
  void run_only(std::vector<Index> numbers);

  /// The op that computes a member's part.
  OpPtr op(int member, const Strip& strip) const;
  /// The part of a whole input.
  Value input(int member, int input, const Value& whole, const Dims& position) const;
  /// Adds how that part is made up. Strips that agree in this differ only in their offsets.
  void describe_input(Fingerprint& print, int member, int input, const Value& whole,
                      const Dims& position) const;
  struct Window {
    Dims origin;
    std::vector<tiles::LoopShift> shifts;
  };
  /// Where the part of one of the last member's results lies in the whole.
  Window output(int output, const Dims& position) const;

 private:
  /// How one member's own axes, and its inputs' dimensions, follow the axes that are cut.
  struct Member {
    const Kind* kind = nullptr;
    OperandMap axes;
    std::vector<OperandMap> inputs;
    OperandMap result;  ///< What the next member reads of it.
  };

  void follow(Member& member) const;
  const IterationSpace& space() const { return *members_.back().kind->space; }
  bool moves(const IndexMap& map) const { return map.axis >= 0 && counts_[map.axis] > 1; }
  /// Where the interval begins at each turn, counted from `origin`.
  tiles::Pick begin_at_turn(const IndexMap& map, Index origin) const;
  template <typename Holds>
  bool holds_for_every_block(const IndexMap& map, Holds holds) const;

  int depth_;
  Dims blocks_;
  Dims counts_;
  Dims order_;
  Dims strides_;
  std::vector<Member> members_;
  std::shared_ptr<const std::vector<Index>> numbers_;
};

/// The axes that a cut divides, slowest first.
Dims loop_order(const IterationSpace& space, const Cut& cut);

}  // namespace tilesim::compiler
