#pragma once

#include "exchange/schedule.hpp"
#include "graph/program_builder.hpp"

// What the ops that use links share.
namespace tilesim::kernels {

/// The chips that run one program of the plan.
exchange::Pod pod_of(const tiles::Target& target, const PlanOptions& plan, int program);
/// Those of the program that is being lowered.
exchange::Pod pod_of(const Lowering& lowering);

/// Whether the placement lets tensors lie in main memory.
bool uses_main_memory(const tiles::Target& target, const PlanOptions& plan);

/// The member so many places on in a replica's ring.
tiles::Pick member_at(exchange::RingsPtr rings, Index places);
/// That member's block. At each turn of a loop, it is so many places farther.
tiles::Pick block_at(exchange::RingsPtr rings, Index places, Index places_per_turn = 0);

/// The most bytes that one op should take through the tiles at a time.
Bytes working_bytes(const tiles::Target& target, const PlanOptions& plan);

/// Spread over the tiles, or in main memory if it is too large for them and the placement allows that.
VariableId add_result(const Lowering& lowering, const TensorType& type);

/// An even mapping that starts on another tile for each node. The cell that holds a bucket's small tensors
/// has code for every tile that they come from, and these cells must not all meet on one tile.
Mapping spread_turned(ProgramBuilder& builder, const TensorType& type);

/// The value as one view of a placed variable, which a link can read.
Value sendable(ProgramBuilder& builder, const Value& value);

/// One element of an axis, chosen by replica and by the counter of the loop at `depth`. Takes one view.
Value pick_along(const Value& value, int axis, tiles::Pick pick, int depth = -1);

/// A box of a variable, which may move with the replica and a loop's counter.
struct Slot {
  VariableId variable = 0;
  Box box;
  std::vector<tiles::LoopShift> shifts;

  static Slot whole(const ProgramBuilder& builder, VariableId id) {
    return {id, Box::whole(builder.variable(id).mapping.shape())};
  }
  Slot picked(int axis, tiles::Pick pick, int depth = -1) const;
  Value value(const ProgramBuilder& builder) const;
  /// Copies a value of the box's shape here.
  void write(ProgramBuilder& builder, const Value& value) const;
};

/// Collects the transfers of one round between the replicas of a stage.
class Round {
 public:
  explicit Round(const ProgramBuilder& builder) : stage_(builder.label.origin.stage) {}

  /// Each replica sends the value, one view, to replica `to`, and receives into the slot from replica `from`.
  void add(const Value& value, tiles::Pick to, const Slot& slot, tiles::Pick from);
  void send(const Value& value, tiles::Pick to);
  void receive(const Slot& slot, tiles::Pick from);
  /// The transfers as a leg for the link engine.
  tiles::LinkLeg leg(Index turns) { return {turns, std::move(links_.sends), std::move(links_.receives)}; }
  /// Returns what waits for the round.
  tiles::Wait start(ProgramBuilder& builder) { return {builder.add_step(std::move(links_), "start links")}; }

 private:
  int stage_;
  tiles::LinkStart links_;
};

inline void wait_for(ProgramBuilder& builder, tiles::Wait round) {
  builder.add_step(round, "wait for links");
}

}  // namespace tilesim::kernels
