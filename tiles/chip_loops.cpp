// How the chip walks loops, and skips the turns that would only repeat what it has seen.
#include "tiles/chip.hpp"

namespace tilesim::tiles {

namespace {

traces::CyclesByActivity gain(traces::CyclesByActivity now, const traces::CyclesByActivity& before) {
  for (std::size_t activity = 0; activity < now.counts.size(); ++activity)
    now.counts[activity] -= before.counts[activity];
  return now;
}

traces::CyclesByActivity repeated(traces::CyclesByActivity cycles, Index count) {
  for (Index& own : cycles.counts) own = checked_mul(own, count);
  return cycles;
}

}  // namespace

void Chip::perform(const LoopBegin& loop) {
  RunPosition& position = setup_.position;
  const std::uint32_t bit = 1U << open_loops_.size();
  position.drawing_loops = loop.draws_anew ? position.drawing_loops | bit : position.drawing_loops & ~bit;
  position.counters.push_back(0);
  OpenLoop& open = open_loops_.emplace_back(OpenLoop{.step = step_, .outer_weight = position.weight});
  // Other stages would not know of the time that one stage's chips skip among themselves.
  if (loop.meets == (setup_.order.programs > 1 ? LoopBegin::Meets::Stages : LoopBegin::Meets::Copies))
    open.visit = joint_visits_++;
  if (log_) log_->begin_loop(step_);
}

void Chip::perform(const LoopEnd& /*loop*/) {
  OpenLoop& loop = open_loops_.back();
  setup_.position.weight = loop.outer_weight;
  if (++loop.turn < std::get<LoopBegin>(program_.steps[loop.step].action).count) return begin_turn(loop);
  if (log_) log_->end_loop(times_.cycles.total());
  if (loop.visit) setup_.joint_skips.leave(*loop.visit);
  open_loops_.pop_back();
  setup_.position.counters.pop_back();
}

void Chip::begin_turn(OpenLoop& loop) {
  step_ = loop.step;
  if (log_) log_->begin_turn(loop.turn, times_.cycles.total());
  const auto& begin = std::get<LoopBegin>(program_.steps[loop.step].action);
  if (!datapath_ && setup_.is_steady && (!log_ || log_->is_summarising()) &&
      (loop.visit || begin.meets == LoopBegin::Meets::Nobody)) {
    loop.marks.resize(begin.alike.size());
    for (int level = 0; level < std::ssize(begin.alike); ++level) skip_ahead(loop, begin, level);
  }
  setup_.position.counters.back() = loop.turn;
  spend(traces::Activity::Sync, price().tile_cycles);
}

void Chip::describe(std::vector<Cycles>& state, Cycles cycles, bool with_links) {
  for (const DmaQueue& queue : dma_queues_) {
    state.push_back(std::ssize(queue.started));
    for (const Cycles started : queue.started) state.push_back(clock_.now() - started);
    // A queue that has stood empty for a whole period has no part in the next.
    const Cycles since = clock_.now() - queue.last_landing;
    state.push_back(since > cycles ? -1 : since);
  }
  if (ports_.main.size() > 0) ports_.main->describe(state);
  if (ports_.shared.size() > 0) ports_.shared->describe(state);
  if (setup_.has_carrier) ports_.carrier->describe(state);
  if (!with_links) return;
  state.push_back(skipped_);
  engine_.describe(state);
}

void Chip::skip_ahead(OpenLoop& loop, const LoopBegin& begin, int level) {
  const Index period = begin.alike[level].period;
  const std::optional<AlikeTurns::Place> place = begin.alike[level].place_of(loop.turn);
  if (!place) return;
  catch_up();
  Mark& mark = loop.marks[level];
  const traces::CyclesByActivity spent = gain(times_.cycles, mark.times.cycles);
  const traces::CyclesByActivity on_path = gain(path(), mark.path);
  std::vector<Cycles> state;
  if (place->done > 0 && mark.turn > 0 && mark.turn + period == loop.turn) {
    for (const auto* cycles : {&spent, &on_path})
      state.insert(state.end(), cycles->counts.begin(), cycles->counts.end());
    describe(state, spent.total(), loop.visit.has_value());
  }
  const bool repeats = !state.empty() && state == mark.state;
  // The last period is always run, so that the range ends as it would have.
  const Index spare = place->left - 1;
  const Index periods = loop.visit ? setup_.joint_skips.periods_to_skip(*loop.visit, period, voter_,
                                                                        repeats ? spent.total() : 0, spare)
                        : repeats  ? spare
                                   : 0;
  if (periods > 0) {
    if (log_) log_->repeat(level, periods, spent.total(), times_.cycles.total());
    loop.turn += periods * period;
    const traces::CyclesByActivity all = repeated(spent, periods);
    times_.cycles += all;
    times_.bubble_cycles += periods * (times_.bubble_cycles - mark.times.bubble_cycles);
    run_start_ -= all.total();
    if (loop.visit) {
      skipped_jointly_ += repeated(on_path, periods);
      setup_.position.weight *= periods * period + 1;
    } else {
      path_ += all;
      skipped_ += all.total();
      if (is_dma_idle()) pass_skipped_time();
    }
  }
  mark = {loop.turn, times_, path(), std::move(state)};
  if (log_) log_->mark(level);
}

traces::CyclesByActivity Chip::path() const {
  traces::CyclesByActivity whole = path_;
  return whole += skipped_jointly_;
}

void Chip::pass_skipped_time() {
  if (skipped_ == 0 || ports_.network.size() == 0) return;
  const Cycles skipped = std::exchange(skipped_, 0);
  run_start_ += skipped;
  for (DmaQueue& queue : dma_queues_) queue.last_landing += skipped;
  catch_up();
}

void Chip::perform(const Stagger& stagger) {
  const Index counter = setup_.position.counters.back() = open_loops_.back().turn - stagger.delay;
  if (stagger.runs(counter)) return;
  for (int depth = 0;; ++step_) {
    const auto& next = program_.steps[step_ + 1].action;
    if (depth == 0 && (std::holds_alternative<Stagger>(next) || std::holds_alternative<LoopEnd>(next)))
      return;
    if (std::holds_alternative<LoopBegin>(next)) ++depth;
    if (std::holds_alternative<LoopEnd>(next)) --depth;
  }
}

}  // namespace tilesim::tiles
