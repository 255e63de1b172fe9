#include "compiler/schedule/residency.hpp"

#include <numeric>
#include <span>

namespace tilesim::compiler {
namespace {

using memory::Space;

/// Pinning less than this share of the weights saves less than the room is worth to prefetching. Assumed.
constexpr double kLeastPinnedShare = 0.02;

bool wanted_in_main(const Problem& problem, int number, int buffer) {
  const Task& task = problem.task(number);
  const Form& form = problem.form(number);
  for (std::size_t i = 0; i < task.sources.size(); ++i) {
    if (form.inputs[i].space == Space::Main && std::ranges::count(task.sources[i], buffer) > 0) return true;
  }
  for (std::size_t i = 0; i < task.results.size(); ++i) {
    if (form.outputs[i].space == Space::Main && task.results[i] == buffer) return true;
  }
  return false;
}

}  // namespace

Residency uniform_residency(const TaskGraph& graph, bool on_tiles) {
  Residency residency{{}, std::vector<bool>(graph.buffers.size(), on_tiles)};
  for (const Buffer& buffer : graph.buffers) residency.kept.emplace_back(buffer.uses.size());
  return residency;
}

bool can_keep(const Problem& problem, int buffer, std::size_t use) {
  const Buffer& waiting = problem.graph.buffers[buffer];
  const int from = waiting.before(use);
  const int to = waiting.uses[use];
  if (from < 0 || waiting.overwritten || problem.task(from).section != problem.task(to).section) return false;
  // The host, and other chips, meet a buffer in main memory.
  return std::ranges::none_of(std::array{from, to}, [&](int task) {
    const Kind& kind = problem.kind(task);
    const bool reaches_out =
        kind.op->has_side_effects() && (kind.outputs.empty() || (task != waiting.producer && !kind.space));
    return reaches_out || wanted_in_main(problem, task, buffer);
  });
}

Keeper::Keeper(const Problem& problem, Options& options) : problem_(problem) {
  const TaskGraph& graph = problem.graph;
  for (int task = 0; task < std::ssize(graph.tasks); ++task) {
    const Kind& kind = problem.kind(task);
    const Bytes scratch = options.whole(task, Holding::on_tiles(problem, task)).cost.bytes;
    loads_.push_back({0, 0, scratch, kind.space || (scratch > 0 && problem.fronts.of(kind).size() > 1)});
  }
  for (int number = 0; number < std::ssize(graph.buffers); ++number) {
    const Buffer& buffer = graph.buffers[number];
    if (buffer.producer >= 0 && buffer.stand_in < 0) add_operand(number, buffer.producer);
    for (std::size_t use = 0; use < buffer.uses.size(); ++use) {
      add_operand(number, buffer.uses[use]);
      if (may_keep(number, use))
        waits_.push_back({number, use, buffer.before(use), buffer.uses[use], problem.tile_bytes(buffer)});
    }
    const auto needs_it_in_main = [&](int task) { return wanted_in_main(problem, task, number); };
    const TensorInfo& info = problem.job.graph.info(buffer.tensor);
    const bool stays_in_main = buffer.rotates || info.offloaded || info.sets > 1;
    if (problem.job.target.tcm.persistent && buffer.persistent && !stays_in_main &&
        std::ranges::none_of(buffer.uses, needs_it_in_main))
      weights_.push_back(number);
  }
  std::ranges::stable_sort(waits_, {},
                           [](const Wait& wait) { return std::pair(wait.to - wait.from, -wait.bytes); });
  std::ranges::stable_sort(weights_, std::greater(),
                           [&](int buffer) { return graph.buffers[buffer].uses.size(); });
}

bool Keeper::may_keep(int buffer, std::size_t use) const {
  const memory::TcmSpec& tcm = problem_.job.target.tcm;
  return can_keep(problem_, buffer, use) &&
         static_cast<double>(problem_.tile_bytes(problem_.graph.buffers[buffer])) <=
             tcm.largest_kept * static_cast<double>(tcm.size);
}

void Keeper::add_operand(int buffer, int task) {
  const Buffer& operand = problem_.graph.buffers[buffer];
  const Kind& kind = problem_.kind(task);
  if (kind.op->is_view() || wanted_in_main(problem_, task, buffer)) return;
  // A task that reads a slice needs no more than that.
  Bytes read = task == operand.producer ? operand.type.bytes() : 0;
  for (std::size_t i = 0; i < kind.inputs.size(); ++i)
    read += std::ranges::count(problem_.task(task).sources[i], buffer) * kind.inputs[i].bytes();
  loads_[task].staged += read < operand.type.bytes() ? ceil_div(read, problem_.job.target.tiles.count)
                                                     : problem_.tile_bytes(operand);
}

Residency Keeper::choose(Bytes budget, double working_share) const {
  const auto for_strips = static_cast<Bytes>(working_share * static_cast<double>(budget));
  Residency residency = uniform_residency(problem_.graph, false);
  std::vector<Load> loads = loads_;
  for (const Wait& wait : waits_) {
    // Of the budget, or else a larger TCM would lack the schedules of a smaller one.
    if (static_cast<double>(wait.bytes) > problem_.job.target.tcm.largest_kept * static_cast<double>(budget))
      continue;
    const auto at_end = [&](int task) {
      Load load = loads[task];
      if (is_held(problem_.graph, residency, wait.buffer, task)) return load;
      load.held += wait.bytes;
      load.staged = std::max<Bytes>(0, load.staged - wait.bytes);
      return load;
    };
    const Load first = at_end(wait.from);
    const Load last = at_end(wait.to);
    const std::span between(loads.begin() + wait.from + 1, loads.begin() + wait.to);
    const auto is_full = [&](const Load& load) { return load.need(for_strips) + wait.bytes > budget; };
    if (std::max(first.need(for_strips), last.need(for_strips)) > budget ||
        std::ranges::any_of(between, is_full))
      continue;
    loads[wait.from] = first;
    loads[wait.to] = last;
    for (Load& load : between) load.held += wait.bytes;
    residency.kept[wait.buffer][wait.use] = true;
  }
  pin_weights(loads, budget, for_strips, residency);
  return residency;
}

void Keeper::pin_weights(const std::vector<Load>& loads, Bytes budget, Bytes for_strips,
                         Residency& residency) const {
  const auto bytes_of = [&](int buffer) { return problem_.tile_bytes(problem_.graph.buffers[buffer]); };
  Bytes all = 0;
  for (const int buffer : weights_) all += bytes_of(buffer);
  Bytes whole = 0;
  Bytes streaming = 0;
  for (Load load : loads) {
    whole = std::max(whole, load.held + load.scratch + load.staged);
    load.staged *= 2;
    streaming = std::max(streaming, load.need(for_strips));
  }
  // A weight that is updated in place cannot be cut while it is pinned, so it is pinned only if nothing need
  // be.
  const bool all_fit = all + whole <= budget;
  Bytes room = budget - streaming;
  if (!all_fit && static_cast<double>(room) < kLeastPinnedShare * static_cast<double>(all)) return;
  for (const int buffer : weights_) {
    if (!all_fit && (problem_.graph.buffers[buffer].overwritten || bytes_of(buffer) > room)) continue;
    room -= bytes_of(buffer);
    residency.pinned[buffer] = true;
  }
}

Occupancy measure_occupancy(const Problem& problem, const Residency& residency) {
  const std::size_t tasks = problem.graph.tasks.size();
  Occupancy occupancy{std::vector<Bytes>(tasks + 1), std::vector<Bytes>(tasks + 1)};
  for (std::size_t number = 0; number < problem.graph.buffers.size(); ++number) {
    const Buffer& buffer = problem.graph.buffers[number];
    const std::vector<bool>& kept = residency.kept[number];
    if (!residency.pinned[number] && std::ranges::count(kept, true) == 0) continue;
    const Bytes bytes = problem.tile_bytes(buffer);
    if (residency.pinned[number]) occupancy.held[0] += bytes;
    for (std::size_t use = 0; use < kept.size() && !residency.pinned[number]; ++use) {
      if (!kept[use]) continue;
      const int from = use > 0 && kept[use - 1] ? buffer.before(use) + 1 : buffer.before(use);
      if (from == buffer.before(use)) occupancy.arriving[from] += bytes;
      occupancy.held[from] += bytes;
      occupancy.held[buffer.uses[use] + 1] -= bytes;
    }
  }
  std::partial_sum(occupancy.held.begin(), occupancy.held.end(), occupancy.held.begin());
  return occupancy;
}

}  // namespace tilesim::compiler
