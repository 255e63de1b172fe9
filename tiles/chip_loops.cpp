// How the chip walks loops, and skips the turns that would only repeat what it has seen.
#include "tiles/chip.hpp"

namespace tilesim::tiles {

void Chip::perform(const LoopBegin& loop) {
  RunPosition& position = setup_.position;
  const std::uint32_t bit = 1U << open_loops_.size();
  position.drawing_loops = loop.draws_anew ? position.drawing_loops | bit : position.drawing_loops & ~bit;
  position.counters.push_back(0);
  open_loops_.push_back({step_});
  if (log_) log_->begin_loop(step_);
}

void Chip::perform(const LoopEnd& /*loop*/) {
  OpenLoop& loop = open_loops_.back();
  if (++loop.turn < std::get<LoopBegin>(program_.steps[loop.step].action).count) return begin_turn(loop);
  if (log_) log_->end_loop(times_.cycles.total());
  open_loops_.pop_back();
  setup_.position.counters.pop_back();
}

void Chip::begin_turn(OpenLoop& loop) {
  step_ = loop.step;
  if (log_) log_->begin_turn(loop.turn, times_.cycles.total());
  const auto& begin = std::get<LoopBegin>(program_.steps[loop.step].action);
  const bool may_skip = !datapath_ && setup_.is_steady && (!log_ || log_->is_summarising());
  if (may_skip && begin.period > 0 && loop.turn >= begin.alike_from && loop.turn < begin.alike_to &&
      (loop.turn - begin.alike_from) % begin.period == 0)
    skip_ahead(loop, begin);
  setup_.position.counters.back() = loop.turn;
  spend(traces::Activity::Sync, price().tile_cycles);
}

void Chip::skip_ahead(OpenLoop& loop, const LoopBegin& begin) {
  catch_up();
  traces::CyclesByActivity period = times_.cycles;
  for (std::size_t activity = 0; activity < period.counts.size(); ++activity)
    period.counts[activity] -= loop.time.counts[activity];
  std::vector<Cycles> state(period.counts.begin(), period.counts.end());
  for (const DmaQueue& queue : dma_queues_) {
    state.push_back(std::ssize(queue.started));
    for (const Cycles started : queue.started) state.push_back(clock_.now() - started);
    // A queue that has stood empty for a whole period has no part in the next.
    const Cycles since = clock_.now() - queue.last_landing;
    state.push_back(since > period.total() ? -1 : since);
  }
  if (ports_.main.size() > 0) ports_.main->describe(state);
  if (ports_.shared.size() > 0) ports_.shared->describe(state);
  if (setup_.has_carrier) ports_.carrier->describe(state);
  if (state == loop.state) {
    // The last turn is always run, so that the loop ends as any other does.
    const Index periods =
        (std::min(begin.alike_to + begin.period, begin.count - 1) - loop.turn) / begin.period;
    if (log_) log_->repeat(periods, period.total(), times_.cycles.total());
    loop.turn += periods * begin.period;
    for (Index& cycles : period.counts) cycles = checked_mul(cycles, periods);
    times_.cycles += period;
    path_ += period;
    skipped_ += period.total();
    run_start_ -= period.total();
    if (is_dma_idle()) pass_skipped_time();
    state.clear();
  }
  loop.time = times_.cycles;
  loop.state = std::move(state);
  if (log_) log_->mark();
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
