#pragma once

#include <optional>

#include "compiler/schedule/form_lowering.hpp"
#include "compiler/schedule/schedule.hpp"

namespace tilesim::compiler {

std::optional<Strip> strip_of(const Op& op, const Types& inputs, const Box& box);

/// One strip through a group: for each of its tasks, the output box, and the op and input boxes that make it.
struct GroupStrip {
  std::vector<Box> boxes;
  std::vector<Strip> parts;
};

/// The input of `task` that is exactly the output of the task before, which nothing else reads. -1 if none
/// is.
int chained_input(const Problem& problem, int task);

/// The boxes of a group's output, in the order in which they are computed.
class StripOrder {
 public:
  StripOrder(const Problem& problem, const std::vector<int>& forms, const Group& group);

  Index count() const { return counts_.product(); }
  Box box(Index number) const;
  /// Some strips that between them have every cut of every axis.
  std::vector<Box> diagonal() const;
  /// The number of the strip in the middle of every axis, which has all its halos.
  Index typical() const;
  /// How many consecutive strips differ only along the axis that changes fastest.
  Index run_length() const;

 private:
  std::vector<memory::AxisCuts> cuts_;
  Dims order_;  ///< Slowest axis first.
  Dims counts_;
};

/// Strips are cut at multiples of these, so that none splits a chunk or a vector if it can be helped.
Dims strip_grains(const Problem& problem, const std::vector<int>& forms, int task);

/// Nothing if one of the ops cannot be cut so.
std::optional<GroupStrip> cut_group(const Problem& problem, const Group& group, const Box& box);

/// Lowers the strips of one group.
class StripRunner {
 public:
  /// `inputs` has each task's whole inputs; a chained one is ignored.
  StripRunner(const Problem& problem, const std::vector<int>& forms, const Group& group,
              GraphLowering& lowering, std::vector<Values> inputs);

  /// Brings the inputs that `strip` shares with `next` to the TCM, where they stay while they are shared.
  void stage_shared(const GroupStrip& strip, const GroupStrip* next);
  /// Returns the last task's results.
  Values run(const GroupStrip& strip);

 private:
  struct Staged {
    Box box;
    Value value;
  };

  Value input_part(int member, int input, const Box& box);

  const Problem& problem_;
  const std::vector<int>& forms_;
  const Group& group_;
  GraphLowering& lowering_;
  std::vector<Values> inputs_;
  std::map<std::pair<int, int>, Staged> staged_;
};

}  // namespace tilesim::compiler
