#pragma once

#include "compiler/lowering/graph_lowering.hpp"
#include "compiler/lowering/strips.hpp"

namespace tilesim::compiler {

/// A group's operands, whole.
struct GroupOperands {
  std::vector<Values> inputs;                  ///< For each member. A chained one is ignored.
  std::vector<std::vector<VariableId>> homes;  ///< For each result of the last, the variables that take it.
};

/// A variable through which a strip's data comes or goes. The loop decides when those transfers run.
struct Passage {
  VariableId variable = 0;
  VariableId far = 0;                ///< What it is fetched from, or else stored to.
  std::optional<tiles::Step> fetch;  ///< By DMA, or by an exchange that is the same at every turn.
  std::optional<tiles::Step> store;
  bool is_rewritten = false;  ///< So what was fetched cannot serve a second turn.
  int ordinal = 0;            ///< Among the strip's passages of that variable.

  bool loads() const { return fetch && std::holds_alternative<tiles::DmaStart>(fetch->action); }
  /// Passages of different strips with equal keys take turns in the same buffers.
  auto key() const { return std::tuple(far, ordinal, fetch.has_value(), loads(), store.has_value()); }
  /// Equal for the turns at which the fetch reads the same places.
  std::uint64_t place_at(int depth, Index turn) const;
};

/// The steps of one strip, which stand for all that are like it.
struct StripCode {
  std::vector<tiles::Step> body;  ///< Its waits count steps from the body's start.
  std::vector<Passage> passages;
  std::vector<VariableId> sums;  ///< For each sum that it hands on, where it computes that.
};

const std::vector<tiles::Transfer>& transfers_of(const tiles::Step& step);

/// Adds a strip's body to the program.
void append_body(tiles::Program& program, std::vector<tiles::Step> body);

/// Lowers one strip, and takes its steps out of the program again. `sums` are those that the strips of one
/// reduction hand on: the first strip to be lowered sets them.
StripCode lower_strip(const Problem& problem, const Group& group, const Strips& strips, const Strip& strip,
                      const GroupOperands& operands, Values& sums, GraphLowering& lowering);

/// Lowers one task whole.
Values lower_whole(const Problem& problem, const Group& group, Values inputs, GraphLowering& lowering);

/// How many buffers a passage has, if `uses` of a loop's `turns` need a new one.
int buffers_for(Buffering buffering, bool loads, bool stores, double uses, double turns);

}  // namespace tilesim::compiler
