#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "exchange/fabric_spec.hpp"
#include "memory/mapping.hpp"
#include "memory/view.hpp"
#include "tiles/alike_turns.hpp"
#include "tiles/codelet.hpp"
#include "tiles/loop_index.hpp"
#include "traces/event.hpp"

namespace tilesim::tiles {

using VariableId = int;

/// Whose bytes a variable uses at each turn of a loop: the rotating buffers of strips, or the weights of a
/// repeat's layers.
struct Rotation {
  std::vector<VariableId> among;
  int depth = -1;
  Pick pick;  ///< A position in `among`. If it is not set, the counter is; without a loop, the first.
};

/// A tensor with a place. In main memory its grid has one cell.
struct Variable {
  std::string name;
  memory::DType dtype = memory::DType::Float32;
  memory::Mapping mapping;
  traces::Category category = traces::Category::Temporaries;
  memory::Space space = memory::Space::Tcm;
  memory::Layout layout = memory::Layout::Flat;
  bool persistent = false;  ///< Keeps its bytes from one run of the program to the next.
  /// If set, this is only a way for a codelet to index that variable: other axes over the same cells and
  /// bytes.
  std::optional<VariableId> alias_of;
  /// If set, it has no bytes of its own. Those that it uses are at least as many on each of its tiles.
  std::optional<Rotation> rotation;
  /// It has so many sets of bytes, one after the other: one for each turn of the outermost loop.
  Index sets = 1;
};

/// Moves a transfer with the counter of an enclosing loop. Every turn is priced as the unshifted one.
struct LoopShift {
  int depth = 0;     ///< Which loop; 0 is the outermost.
  Index source = 0;  ///< Added to the view's offset at each turn.
  Dims window;       ///< Added to the window's origin at each turn; empty for none.
  Pick turn;  ///< If set, gives the turn in place of the counter; the depth may then be -1, for no loop.
};

/// Copies a view of one variable to a window of another. Each cell of the destination gets its part of the
/// window.
struct Transfer {
  VariableId source = 0;
  memory::View view;
  VariableId destination = 0;
  Box window;  ///< Has the view's shape.
  std::vector<LoopShift> shifts;
  bool packs = false;  ///< Into the matrix unit's own order.
};

/// Sets a whole variable to one value before transfers land in it. Padding is filled, never sent.
struct Fill {
  VariableId variable = 0;
  double value = 0;
  Index elements = 0;  ///< How many of the fullest cell's elements no transfer overwrites.
};

/// A barrier, then transfers between tiles, all at once.
struct Exchange {
  std::vector<Fill> fills;
  std::vector<Transfer> transfers;
  /// Its transfers are routines, called with their buffers' addresses: equal ones share their code.
  bool outlined = false;
  std::vector<exchange::Flow> flows;  ///< In place of transfers; they only take time.
};

/// A codelet on each tile that holds a cell of the first output. A variable may be both input and output.
struct ComputeSet {
  CodeletPtr codelet;
  std::vector<VariableId> inputs;
  std::vector<VariableId> outputs;
};

/// Makes a load of [n, columns] fetch the rows that n ids name. Its view shows the source's first n rows.
struct RowsById {
  VariableId ids = 0;
  Index first_id = 0;  ///< That of the source's first row. An id that names none of its rows moves nothing.
  Index rows = 0;
  Index id_count = 0;  ///< Costs take the ids to be uniform over so many.
  bool wrap_negative = false;
};

/// Starts transfers to or from main memory. They run beside later steps, and have landed once a Wait names
/// this one.
struct DmaStart {
  std::vector<Fill> fills;
  std::vector<Transfer> transfers;
  std::optional<RowsById> by_id;  ///< Of its only transfer.
  /// Steps with one ticket count as one: a Wait for any of them takes the oldest transfer that is not yet
  /// waited for. So a loop may start the next turn's load before it waits for this turn's.
  int ticket = 0;
};

/// This chip's end of a transfer over links. The n-th send from one chip to another on a channel meets the
/// n-th receive there.
struct LinkEnd {
  /// A send has only the source and the view; a receive, only the destination and the window.
  Transfer transfer;
  int stage = 0;   ///< Of the other chip.
  Pick replica;    ///< Of the other chip; negative to take no part.
  int depth = -1;  ///< The loop whose counter `replica` takes, if any.
  int channel = 0;
  bool adds = false;  ///< A receive that adds what arrives to what its window holds.
};

/// Transfers that the link engine repeats. All of one turn land before the next begins. Their shifts name no
/// loop, and take the turn as their counter.
struct LinkLeg {
  Index turns = 1;
  std::vector<LinkEnd> sends;
  std::vector<LinkEnd> receives;
};

/// A collective that the link engine runs without the tiles, on a matrix with a row for each member.
struct EngineWork {
  /// Both ways along each of four axes.
  static constexpr int kMostLanes = 8;

  /// What the matrix starts from: all its rows, or the chip's own. A real engine reads this where it lies,
  /// and writes the result there too, so neither takes time of its own.
  memory::TensorType input_type;
  double input_fill = 0;
  std::vector<Transfer> input;
  bool input_is_own_row = false;
  VariableId matrix = 0;
  VariableId result = 0;  ///< If that is not the matrix, it gets the chip's own row at the end.
  Pick own_row;
  double scale = 1;                         ///< Multiplies the result.
  std::vector<std::vector<LinkLeg>> lanes;  ///< Each runs its legs in order, beside the others.
  int queue = 0;                            ///< The work of one queue runs in order.
  bool may_overlap = false;
};

/// Offers transfers to and from other chips. Each starts once its other end is offered too and runs beside
/// later steps. All have landed once a Wait names this step.
struct LinkStart {
  std::vector<LinkEnd> sends;
  std::vector<LinkEnd> receives;
  bool between_stages = false;       ///< Waiting for these is a pipeline's bubble.
  Cycles delay = 0;                  ///< Before the first byte: a collective's barrier and setup.
  std::optional<EngineWork> engine;  ///< In place of sends and receives.
};

struct Wait {
  int step = 0;
};

/// The host writes a whole variable, in no simulated time.
struct HostWrite {
  int stream = 0;  ///< Tells the host which tensor this is.
  VariableId variable = 0;
};

/// The host reads a tensor, in no simulated time. The transfers' destination is the host's own copy.
struct HostRead {
  int stream = 0;
  memory::TensorType type;
  double fill = 0;
  std::vector<Transfer> transfers;
};

/// The steps up to the matching LoopEnd run `count` times.
struct LoopBegin {
  Index count = 1;
  /// Shorter periods first. No range crosses the start of a longer period.
  std::vector<AlikeTurns> alike;
  /// Whom its steps meet over links: nobody, only chips that run this program, or other stages too.
  enum class Meets { Nobody, Copies, Stages } meets = Meets::Nobody;
  /// False for a loop that only states equal work once, such as strips: it changes no random number.
  bool draws_anew = true;
  /// Of a repeat of equal layers: for each layer that its steps name, the layer at each turn.
  std::map<int, std::vector<int>> layers;
};

struct LoopEnd {};

/// The steps up to the next Stagger, or to the end of the enclosing loop, run only in some turns of that
/// loop. To them, the counter is the turn less `delay`.
struct Stagger {
  Index delay = 0;
  Index count = 1;  ///< How often they run.
  /// For which values of their counter they run. Null: the first `count`.
  std::shared_ptr<const std::vector<bool>> runs_at;
  /// They run once, after the loop has started its last load. Loads for later steps may be moved here.
  bool takes_prefetches = false;

  bool runs(Index counter) const {
    return counter >= 0 &&
           (runs_at ? counter < std::ssize(*runs_at) && (*runs_at)[counter] : counter < count);
  }
};

struct Step {
  std::variant<Exchange, ComputeSet, DmaStart, Wait, HostWrite, HostRead, LoopBegin, LoopEnd, LinkStart,
               Stagger>
      action;
  std::string name;
  int layer = -1;
  traces::Phase phase = traces::Phase::Forward;
  int node = -1;  ///< The graph node that it was lowered from.
};

/// How the steps of one node carry out a collective.
struct CollectivePlan {
  int node = -1;
  std::string op;
  std::string algorithm;
  Index members = 0;
  Bytes bytes = 0;  ///< Of one member's input or result, whichever is larger.
  Index rounds = 0;
  Bytes busiest_link_bytes = 0;
};

/// What one chip runs. Timing reads it, and with values on the same steps are executed. Loops stay loops: the
/// tree of steps is stored flat, bracketed by LoopBegin and LoopEnd.
struct Program {
  std::vector<Variable> variables;
  std::vector<Step> steps;
  std::vector<CollectivePlan> collectives;

  /// The variable that owns the bytes.
  VariableId storage_of(VariableId id) const { return variables[id].alias_of.value_or(id); }
};

}  // namespace tilesim::tiles
