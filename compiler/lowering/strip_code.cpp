#include "compiler/lowering/strip_code.hpp"

#include "base/hash.hpp"
#include "kernels/elementwise/alignment.hpp"
#include "kernels/layout/conversion.hpp"
#include "tiles/liveness.hpp"

namespace tilesim::compiler {
namespace {

using memory::Space;
using tiles::DmaStart;
using tiles::Step;

/// A transfer counts as a stream if at least this share of the turns need it anew. Assumed.
constexpr double kLeastShareOfStream = 0.75;

bool has(const std::vector<VariableId>& variables, VariableId id) {
  return std::ranges::count(variables, id) > 0;
}

/// An op that works in place does so on a copy in the TCM, which is then written back.
void copy_targets(const Kind& kind, Values& inputs, bool even_from_tcm, ProgramBuilder& builder) {
  for (int output = 0; output < std::ssize(kind.outputs); ++output) {
    const std::optional<int> input = kind.op->overwrites(output);
    if (!input) continue;
    Value& target = inputs[*input];
    if (even_from_tcm || !lies_in(builder, target, Space::Tcm))
      target = fill_tcm(builder, target, builder.variable(target.pieces()[0].variable).name);
  }
}

class StripLowering {
 public:
  StripLowering(const Strips& strips, const Values& sums, GraphLowering& lowering)
      : strips_(strips),
        lowering_(lowering),
        builder_(lowering.builder()),
        program_(builder_.program()),
        first_step_(static_cast<int>(program_.steps.size())),
        first_variable_(static_cast<VariableId>(program_.variables.size())) {
    for (const Value& sum : sums) carried_.push_back(sum.sole_piece()->variable);
  }

  Values compute(const Problem& problem, const Group& group, const Strip& strip,
                 const GroupOperands& operands, const Values& sums) {
    Values results;
    for (int task = group.first; task <= group.last; ++task) {
      const Kind& kind = problem.kind(task);
      const int member = task - group.first;
      const int chained = member > 0 ? chained_input(problem.graph, task) : -1;
      lowering_.begin_node(problem.task(task).node);
      Values inputs;
      for (int input = 0; input < std::ssize(kind.inputs); ++input) {
        inputs.push_back(input == chained
                             ? results[0]
                             : strips_.input(member, input, operands.inputs[member][input], strip.position));
      }
      if (task == group.last && strip.continues) inputs.insert(inputs.end(), sums.begin(), sums.end());
      copy_targets(kind, inputs, true, builder_);
      const OpPtr op = strips_.op(member, strip);
      const Types types = types_of(inputs);
      const Types outputs = op->infer(types);
      const Variant* variant = group.cut.is_frugal
                                   ? fastest_within(problem.fronts.of({op, kind.node, types, outputs}), 0)
                                   : problem.fronts.fastest(*op, types, outputs);
      results = lowering_.lower_in_form(kind, problem.forms[task], *op, std::move(inputs), outputs, variant);
    }
    return results;
  }

  void hand_on(const Values& results, Values& sums) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (i == sums.size()) {
        const bool is_own = builder_.frame_of(results[i]) && is_spare(results[i].sole_piece()->variable);
        sums.push_back(
            is_own ? results[i]
                   : builder_.value_of(builder_.copy(results[i], builder_.spread(results[i].type()))));
      } else if (can_take_bytes(results[i], sums[i])) {
        code_.sums.push_back(results[i].sole_piece()->variable);
        continue;
      } else {
        const Frame home = *builder_.frame_of(sums[i]);
        const Dims& shape = home.mapping.shape();
        builder_.write(builder_.reshape(results[i].transposed(home.order), shape),
                       sums[i].sole_piece()->variable, Dims::filled(shape.size(), 0));
      }
      code_.sums.push_back(sums[i].sole_piece()->variable);
    }
  }

  void deliver(Value part, const std::vector<VariableId>& homes, const Strips::Window& window) {
    const bool in_main = !lies_in(builder_, part, Space::Tcm);
    if (in_main && homes.size() == 1 && redirect_stores(part, homes[0], window)) return;
    // DMA has one end on the tiles.
    if (in_main || part.has_gaps()) part = fill_tcm(builder_, part, builder_.label.name);
    std::vector<Piece> pieces = part.pieces();
    for (Piece& piece : pieces)
      piece.shifts.insert(piece.shifts.end(), window.shifts.begin(), window.shifts.end());
    for (const VariableId home : homes) builder_.write({part.type(), pieces}, home, window.origin);
  }

  StripCode take_steps() {
    const int end = static_cast<int>(program_.steps.size());
    for (int step = first_step_; step < end; ++step) accesses_.push_back(accesses_of(program_, step));
    std::vector<int> new_place(end - first_step_, -1);
    int depth = 0;
    for (int at = 0; at < end - first_step_; ++at) {
      Step step = program_.steps[first_step_ + at];
      if (std::holds_alternative<tiles::LoopBegin>(step.action)) ++depth;
      if (std::holds_alternative<tiles::LoopEnd>(step.action)) --depth;
      if (depth == 0 && (take_load(step, at) || take_store(step, at) || take_fixed_copies(step, at)))
        continue;
      if (auto* wait = std::get_if<tiles::Wait>(&step.action)) {
        wait->step = new_place[wait->step - first_step_];
        if (wait->step < 0) continue;
      }
      new_place[at] = static_cast<int>(code_.body.size());
      code_.body.push_back(std::move(step));
    }
    program_.steps.resize(first_step_);
    return std::move(code_);
  }

 private:
  bool is_spare(VariableId id) const { return id >= first_variable_ && !has(code_.sums, id); }

  /// An op that has stored its part in a variable of its own stores it straight in the whole instead.
  bool redirect_stores(const Value& part, VariableId home, const Strips::Window& window) {
    const Piece* piece = part.sole_piece();
    if (piece == nullptr || !is_spare(piece->variable) || !piece->view.is_dense() ||
        builder_.variable(piece->variable).mapping.shape() != part.shape() ||
        builder_.variable(home).space != Space::Main)
      return false;
    std::vector<tiles::Transfer*> stores;
    for (int step = first_step_; step < std::ssize(program_.steps); ++step) {
      if (has(accesses_of(program_, step).reads, piece->variable)) return false;
      auto* dma = std::get_if<DmaStart>(&program_.steps[step].action);
      if (dma == nullptr || dma->transfers[0].destination != piece->variable) continue;
      for (tiles::Transfer& transfer : dma->transfers) stores.push_back(&transfer);
    }
    for (tiles::Transfer* store : stores) {
      store->destination = home;
      for (int axis = 0; axis < window.origin.size(); ++axis)
        store->window.origin[axis] += window.origin[axis];
      store->shifts.insert(store->shifts.end(), window.shifts.begin(), window.shifts.end());
    }
    return !stores.empty();
  }

  /// Whether the new sums may lie where the old ones do, which saves a copy at every turn.
  bool can_take_bytes(const Value& result, const Value& old) const {
    const Piece* piece = result.sole_piece();
    if (piece == nullptr || !is_spare(piece->variable) || piece->view != old.sole_piece()->view) return false;
    const tiles::Variable& fresh = builder_.variable(piece->variable);
    const tiles::Variable& carried = builder_.variable(old.sole_piece()->variable);
    if (fresh.mapping != carried.mapping || fresh.layout != carried.layout) return false;
    bool is_written = false;
    for (int step = first_step_; step < std::ssize(program_.steps); ++step) {
      const tiles::Accesses accesses = accesses_of(program_, step);
      const bool writes = has(accesses.writes, piece->variable);
      const bool is_codelet = std::holds_alternative<tiles::ComputeSet>(program_.steps[step].action);
      if (has(accesses.reads, old.sole_piece()->variable) && (is_written || (writes && !is_codelet)))
        return false;
      is_written = is_written || writes;
    }
    return true;
  }

  bool is_outside(const tiles::Transfer& transfer) const {
    return transfer.source < first_variable_ && !has(carried_, transfer.source);
  }

  bool is_first_touch(VariableId id, int at) const {
    return is_spare(id) && std::none_of(accesses_.begin(), accesses_.begin() + at, [&](const auto& other) {
             return has(other.reads, id) || has(other.writes, id);
           });
  }

  bool is_written_after(VariableId id, int at) const {
    for (int later = at + 1; later < std::ssize(accesses_); ++later) {
      const bool waits = std::holds_alternative<tiles::Wait>(program_.steps[first_step_ + later].action);
      if (!waits && has(accesses_[later].writes, id)) return true;
    }
    return false;
  }

  Passage& add_passage(VariableId variable, VariableId far) {
    const auto ordinal = static_cast<int>(std::ranges::count(code_.passages, far, &Passage::far));
    return code_.passages.emplace_back(Passage{.variable = variable, .far = far, .ordinal = ordinal});
  }

  bool take_load(const Step& step, int at) {
    const auto* dma = std::get_if<DmaStart>(&step.action);
    if (dma == nullptr || dma->by_id) return false;
    const tiles::Transfer& first = dma->transfers[0];
    if (builder_.variable(first.destination).space != Space::Tcm || !is_first_touch(first.destination, at) ||
        !std::ranges::all_of(dma->transfers, [&](const auto& transfer) { return is_outside(transfer); }))
      return false;
    Passage& passage = add_passage(first.destination, first.source);
    passage.fetch = step;
    passage.is_rewritten = is_written_after(first.destination, at);
    return true;
  }

  bool take_store(const Step& step, int at) {
    const auto* dma = std::get_if<DmaStart>(&step.action);
    if (dma == nullptr) return false;
    const VariableId source = dma->transfers[0].source;
    if (dma->transfers[0].destination >= first_variable_ || !is_spare(source) ||
        is_written_after(source, at) ||
        std::ranges::count(dma->transfers, source, &tiles::Transfer::source) != std::ssize(dma->transfers))
      return false;
    const auto known = std::ranges::find(code_.passages, source, &Passage::variable);
    if (known != code_.passages.end() && (known->store || !known->loads())) return false;
    Passage& passage =
        known != code_.passages.end() ? *known : add_passage(source, dma->transfers[0].destination);
    passage.store = step;
    passage.is_rewritten = true;
    return true;
  }

  /// Takes out of an exchange what it brings at every turn alike. Returns whether that leaves nothing.
  bool take_fixed_copies(Step& step, int at) {
    auto* exchange = std::get_if<tiles::Exchange>(&step.action);
    if (exchange == nullptr) return false;
    for (const VariableId id : accesses_[at].writes) {
      const auto lands = [&](const tiles::Transfer& transfer) { return transfer.destination == id; };
      const auto varies = [&](const tiles::Transfer& transfer) {
        return lands(transfer) && (!is_outside(transfer) || !transfer.shifts.empty());
      };
      if (std::ranges::none_of(exchange->transfers, lands) ||
          std::ranges::any_of(exchange->transfers, varies) || !is_first_touch(id, at) ||
          is_written_after(id, at))
        continue;
      tiles::Exchange own = *exchange;
      const auto fills = [&](const tiles::Fill& fill) { return fill.variable == id; };
      std::erase_if(own.transfers, std::not_fn(lands));
      std::erase_if(own.fills, std::not_fn(fills));
      std::erase_if(exchange->transfers, lands);
      std::erase_if(exchange->fills, fills);
      const VariableId far = own.transfers[0].source;
      add_passage(id, far).fetch = Step{std::move(own), step.name, step.layer, step.phase, step.node};
    }
    return exchange->transfers.empty() && exchange->fills.empty();
  }

  const Strips& strips_;
  GraphLowering& lowering_;
  ProgramBuilder& builder_;
  tiles::Program& program_;
  int first_step_;
  VariableId first_variable_;
  std::vector<VariableId> carried_;  ///< The sums that earlier strips hand to this one.
  std::vector<tiles::Accesses> accesses_;
  StripCode code_;
};

}  // namespace

const std::vector<tiles::Transfer>& transfers_of(const Step& step) {
  const auto* dma = std::get_if<DmaStart>(&step.action);
  return dma != nullptr ? dma->transfers : std::get<tiles::Exchange>(step.action).transfers;
}

std::uint64_t Passage::place_at(int depth, Index turn) const {
  std::uint64_t place = 0;
  for (const tiles::Transfer& transfer : transfers_of(fetch ? *fetch : store.value())) {
    Index offset = transfer.view.offset;
    for (const tiles::LoopShift& shift : transfer.shifts)
      offset += shift.depth == depth ? shift.source * shift.turn(0, turn) : 0;
    mix(place, offset);
  }
  return place;
}

void append_body(tiles::Program& program, std::vector<Step> body) {
  const int first = static_cast<int>(program.steps.size());
  for (Step& step : body) {
    if (auto* wait = std::get_if<tiles::Wait>(&step.action)) wait->step += first;
    program.steps.push_back(std::move(step));
  }
}

StripCode lower_strip(const Problem& problem, const Group& group, const Strips& strips, const Strip& strip,
                      const GroupOperands& operands, Values& sums, GraphLowering& lowering) {
  StripLowering own(strips, sums, lowering);
  const Values results = own.compute(problem, group, strip, operands, sums);
  if (!strip.finishes) own.hand_on(results, sums);
  for (int output = 0; strip.finishes && output < std::ssize(results); ++output)
    own.deliver(results[output], operands.homes[output], strips.output(output, strip.position));
  return own.take_steps();
}

Values lower_whole(const Problem& problem, const Group& group, Values inputs, GraphLowering& lowering) {
  const Kind& kind = problem.kind(group.last);
  // An op without loops, such as a stash, reaches main memory itself.
  if (kind.op->has_side_effects() && kind.op->space(kind.inputs))
    copy_targets(kind, inputs, false, lowering.builder());
  const Variant* variant =
      group.variant != nullptr ? group.variant : problem.fronts.fastest(*kind.op, kind.inputs, kind.outputs);
  return lowering.lower_in_form(kind, problem.forms[group.last], *kind.op, std::move(inputs), kind.outputs,
                                variant);
}

int buffers_for(Buffering buffering, bool loads, bool stores, double uses, double turns) {
  const bool overlaps =
      buffering == Buffering::All || (buffering == Buffering::Streams && uses >= kLeastShareOfStream * turns);
  // One for the tiles, and one for each transfer under way.
  return overlaps ? static_cast<int>(std::min(uses, 1.0 + (loads ? 1 : 0) + (stores ? 1 : 0))) : 1;
}

}  // namespace tilesim::compiler
