#include "tiles/turn_log.hpp"

#include <map>

#include "tiles/liveness.hpp"

namespace tilesim::tiles {
namespace {

using traces::Activity;
using traces::Engine;

constexpr std::size_t kLoads = traces::kActivityNames.size();
constexpr std::size_t kStores = kLoads + 1;
constexpr Index kTurnsInDetail = 8;
constexpr Index kRepeatsInDetail = 2;

}  // namespace

TurnLog::TurnLog(const Program& program, traces::EventSink& sink, int chip, int first_step,
                 Index pipeline_turns)
    : program_(program),
      sink_(sink),
      chip_(chip),
      first_step_(first_step),
      pipeline_turns_(pipeline_turns),
      loop_ends_(program.steps.size()),
      layers_(layers_of_steps(program)),
      summed_(program.steps.size()),
      told_(program.steps.size()) {
  std::vector<int> open;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    if (std::holds_alternative<LoopBegin>(program.steps[step].action)) open.push_back(step);
    if (!std::holds_alternative<LoopEnd>(program.steps[step].action)) continue;
    loop_ends_[open.back()] = step;
    open.pop_back();
  }
}

const LoopBegin& TurnLog::loop_of(const OpenLoop& open) const {
  return std::get<LoopBegin>(program_.steps[open.first].action);
}

std::span<const int> TurnLog::layers_of(int step) const {
  for (const OpenLoop& open : open_) {
    const auto& layers = loop_of(open).layers;
    if (const auto found = layers.find(program_.steps[step].layer); found != layers.end())
      return {&found->second[open.turn], 1};
  }
  return layers_[step];
}

int TurnLog::layer_of(int step) const {
  const std::span<const int> layers = layers_of(step);
  return layers.size() == 1 ? layers.front() : program_.steps[step].layer;
}

void TurnLog::spend(int step, Engine engine, Activity activity, Cycles start, Cycles cycles) {
  if (is_summarising() && step >= open_[summary_depth_].first && step <= open_[summary_depth_].last) {
    const std::size_t of_dma = engine == Engine::Loads ? kLoads : kStores;
    summed_[step][engine == Engine::Tiles ? static_cast<std::size_t>(activity) : of_dma] += cycles;
    return;
  }
  const traces::Event event{chip_, first_step_ + step, engine, activity, start, cycles, layer_of(step)};
  sink_.record(event);
  if (engine == Engine::Tiles) sink_.count(event);
}

void TurnLog::begin_loop(int step) { open_.push_back({step, loop_ends_[step]}); }

void TurnLog::begin_turn(Index turn, Cycles now) {
  const LoopBegin& loop = loop_of(open_.back());
  const bool is_repeat = !loop.layers.empty();
  // Each turn of a repeat has layers of its own.
  if (is_repeat && is_summarising()) tell_summary(now);
  open_.back().turn = turn;
  const Index in_detail = loop.meets == LoopBegin::Meets::Stages ? pipeline_turns_
                          : is_repeat                            ? kRepeatsInDetail
                                                                 : kTurnsInDetail;
  if (is_summarising() || turn < in_detail) return;
  summary_depth_ = static_cast<int>(open_.size()) - 1;
  summary_start_ = now;
}

void TurnLog::end_loop(Cycles now) {
  const bool ends_summary = summary_depth_ + 1 == std::ssize(open_);
  if (ends_summary || (is_summarising() && !loop_of(open_.back()).layers.empty())) tell_summary(now);
  if (ends_summary) summary_depth_ = -1;
  open_.pop_back();
}

void TurnLog::tell_summary(Cycles now) {
  std::vector<traces::Event> events;
  std::map<std::tuple<int, std::size_t, bool>, std::size_t> positions;
  const OpenLoop& loop = open_[summary_depth_];
  for (int step = loop.first; step <= loop.last; ++step) {
    if (summed_[step] == told_[step]) continue;
    const std::span<const int> layers = layers_of(step);
    const auto* wait = std::get_if<Wait>(&program_.steps[step].action);
    const auto* links =
        wait != nullptr ? std::get_if<LinkStart>(&program_.steps[wait->step].action) : nullptr;
    const bool is_bubble = links != nullptr && links->between_stages;
    for (std::size_t kind = 0; kind <= kStores; ++kind) {
      const bool of_tiles = kind < kLoads;
      Cycles untold = summed_[step][kind] - told_[step][kind];
      for (Index left = std::ssize(layers); untold > 0; --left) {
        const traces::Event event{chip_,
                                  first_step_ + step,
                                  of_tiles         ? Engine::Tiles
                                  : kind == kLoads ? Engine::Loads
                                                   : Engine::Stores,
                                  of_tiles ? static_cast<Activity>(kind) : Activity::Dma,
                                  0,
                                  untold / left,
                                  layers.end()[-left],
                                  true};
        untold -= event.cycles;
        if (of_tiles) sink_.count(event);
        const auto [position, is_new] = positions.try_emplace({event.layer, kind, is_bubble}, events.size());
        is_new ? events.push_back(event) : void(events[position->second].cycles += event.cycles);
      }
    }
    told_[step] = summed_[step];
  }
  std::array clocks{summary_start_, summary_start_, summary_start_};
  for (traces::Event& event : events) {
    Cycles& clock = clocks[static_cast<std::size_t>(event.engine)];
    // A transfer that began before these turns counts in them whole.
    event.cycles = std::min(event.cycles, now - clock);
    event.start = std::exchange(clock, clock + event.cycles);
    if (event.cycles > 0) sink_.record(event);
  }
  summary_start_ = now;
}

void TurnLog::mark(int level) {
  OpenLoop& loop = open_.back();
  loop.at_marks.resize(loop_of(loop).alike.size());
  loop.at_marks[level].assign(summed_.begin() + loop.first, summed_.begin() + loop.last + 1);
}

void TurnLog::repeat(int level, Index periods, Cycles cycles, Cycles now) {
  OpenLoop& loop = open_.back();
  std::vector<Spent> each = std::move(loop.at_marks[level]);
  for (std::size_t own = 0; own < each.size(); ++own) {
    for (std::size_t kind = 0; kind <= kStores; ++kind)
      each[own][kind] = summed_[loop.first + own][kind] - each[own][kind];
  }
  const Index at_once = loop_of(loop).layers.empty() ? periods : 1;
  for (Index done = 0; done < periods; done += at_once) {
    for (std::size_t own = 0; own < each.size(); ++own) {
      for (std::size_t kind = 0; kind <= kStores; ++kind)
        summed_[loop.first + own][kind] += at_once * each[own][kind];
    }
    begin_turn(loop.turn + at_once * loop_of(loop).alike[level].period, now += at_once * cycles);
  }
  // Told any later, the time of a repeat within it would all go to the layers of one turn.
  const auto repeats = [](std::span<const int> layers) { return layers.size() > 1; };
  if (loop_of(loop).layers.empty() && !repeats(layers_[loop.first]) &&
      std::any_of(layers_.begin() + loop.first, layers_.begin() + loop.last, repeats))
    tell_summary(now);
}

}  // namespace tilesim::tiles
