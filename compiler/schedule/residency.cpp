#include "compiler/schedule/residency.hpp"

#include <numeric>

namespace tilesim::compiler {
namespace {

using memory::Space;

/// Pinning less than this share of the weights saves less than the room is worth to prefetching.
constexpr double kLeastPinnedShare = 0.05;

struct Wait {
  int buffer = 0;
  std::size_t use = 0;
  int from = 0;
  int to = 0;
  Bytes bytes = 0;
};

bool wanted_in_main(const Task& task, const Form& form, int buffer) {
  for (std::size_t i = 0; i < task.sources.size(); ++i) {
    if (form.inputs[i].space == Space::Main && std::ranges::count(task.sources[i], buffer) > 0) return true;
  }
  for (std::size_t i = 0; i < task.results.size(); ++i) {
    if (form.outputs[i].space == Space::Main && task.results[i] == buffer) return true;
  }
  return false;
}

class Keeper {
 public:
  Keeper(const Problem& problem, Prober& prober, const std::vector<int>& forms, double working_share)
      : problem_(problem),
        graph_(problem.graph),
        forms_(forms),
        residency_(nothing_resident(graph_)),
        strip_bytes_(static_cast<Bytes>(working_share * static_cast<double>(problem.capacity))),
        loads_(graph_.tasks.size()) {
    for (int task = 0; task < std::ssize(loads_); ++task) {
      const Group whole{task, task, {}, false, problem.capacity};
      loads_[task].scratch = prober.cost(forms, whole, Holding::all(problem, whole, true)).bytes;
    }
    for (int buffer = 0; buffer < std::ssize(graph_.buffers); ++buffer) {
      const Buffer& operand = graph_.buffers[buffer];
      const auto add = [&](int task) {
        const Task& user = graph_.tasks[task];
        if (user.op->is_view() || wanted_in_main(user, user.forms[forms[task]], buffer)) return;
        // A task that reads a slice needs no more than that.
        Bytes read = task == operand.producer ? operand.type.bytes() : 0;
        for (std::size_t i = 0; i < user.inputs.size(); ++i)
          read += std::ranges::count(user.sources[i], buffer) * user.inputs[i].bytes();
        loads_[task].staged +=
            read < operand.type.bytes() ? ceil_div(read, problem.job.target.tiles.count) : bytes_of(buffer);
      };
      if (operand.producer >= 0) add(operand.producer);
      std::ranges::for_each(operand.uses, add);
    }
  }

  Residency choose() {
    std::vector<Wait> waits;
    for (int buffer = 0; buffer < std::ssize(graph_.buffers); ++buffer) {
      const Buffer& waiting = graph_.buffers[buffer];
      for (std::size_t use = 0; use < waiting.uses.size(); ++use) {
        if (can_keep(problem_, forms_, buffer, use))
          waits.push_back({buffer, use, waiting.before(use), waiting.uses[use], bytes_of(buffer)});
      }
    }
    std::ranges::stable_sort(waits, {},
                             [](const Wait& wait) { return std::pair(wait.to - wait.from, -wait.bytes); });
    for (const Wait& wait : waits) keep_if_room(wait);
    if (problem_.job.target.tcm.persistent) pin_weights();
    return std::move(residency_);
  }

 private:
  /// What a task needs of the TCM.
  struct Load {
    Bytes held = 0;     ///< Whole buffers, its own or others'.
    Bytes staged = 0;   ///< Its operands that are not held.
    Bytes scratch = 0;  ///< Its temporaries, run whole.
  };

  Bytes bytes_of(int buffer) const { return tile_bytes(problem_, forms_, graph_.buffers[buffer]); }

  Bytes need(int task, const Load& load) const {
    const Bytes working = load.scratch + load.staged;
    return load.held + (graph_.tasks[task].can_be_cut ? std::min(working, strip_bytes_) : working);
  }

  Load with_wait(const Wait& wait, int task) const {
    Load load = loads_[task];
    const bool is_operand = task == wait.from || task == wait.to;
    if (is_operand && is_held(graph_, residency_, wait.buffer, task)) return load;
    load.held += wait.bytes;
    if (is_operand) load.staged = std::max<Bytes>(0, load.staged - wait.bytes);
    return load;
  }

  void keep_if_room(const Wait& wait) {
    for (int task = wait.from; task <= wait.to; ++task) {
      if (need(task, with_wait(wait, task)) > problem_.capacity) return;
    }
    for (int task = wait.from; task <= wait.to; ++task) loads_[task] = with_wait(wait, task);
    residency_.kept[wait.buffer][wait.use] = true;
  }

  bool can_pin(int number) const {
    const Buffer& buffer = graph_.buffers[number];
    return buffer.persistent && std::ranges::none_of(buffer.uses, [&](int use) {
             return wanted_in_main(graph_.tasks[use], graph_.tasks[use].forms[forms_[use]], number);
           });
  }

  void pin_weights() {
    std::vector<int> weights;
    Bytes all = 0;
    for (int buffer = 0; buffer < std::ssize(graph_.buffers); ++buffer) {
      if (!can_pin(buffer)) continue;
      weights.push_back(buffer);
      all += bytes_of(buffer);
    }
    Bytes whole = 0;
    Bytes streaming = 0;
    for (int task = 0; task < std::ssize(loads_); ++task) {
      const Load& load = loads_[task];
      whole = std::max(whole, load.held + load.scratch + load.staged);
      streaming = std::max(streaming, need(task, {load.held, 2 * load.staged, load.scratch}));
    }
    // A weight that is updated in place cannot be cut while it is pinned, so it is pinned only if nothing
    // need be.
    const bool all_fit = all + whole <= problem_.capacity;
    Bytes room = problem_.capacity - streaming;
    if (!all_fit && static_cast<double>(room) < kLeastPinnedShare * static_cast<double>(all)) return;
    std::ranges::stable_sort(weights, std::greater(),
                             [&](int buffer) { return graph_.buffers[buffer].uses.size(); });
    for (const int buffer : weights) {
      if (!all_fit && (graph_.buffers[buffer].overwritten || bytes_of(buffer) > room)) continue;
      room -= bytes_of(buffer);
      residency_.pinned[buffer] = true;
    }
  }

  const Problem& problem_;
  const TaskGraph& graph_;
  const std::vector<int>& forms_;
  Residency residency_;
  Bytes strip_bytes_;
  std::vector<Load> loads_;
};

}  // namespace

Residency nothing_resident(const TaskGraph& graph) {
  Residency residency{{}, std::vector<bool>(graph.buffers.size())};
  for (const Buffer& buffer : graph.buffers) residency.kept.emplace_back(buffer.uses.size());
  return residency;
}

bool can_keep(const Problem& problem, const std::vector<int>& forms, int buffer, std::size_t use) {
  const Buffer& waiting = problem.graph.buffers[buffer];
  const int from = waiting.before(use);
  const int to = waiting.uses[use];
  if (from < 0 || waiting.overwritten || problem.graph.section[from] != problem.graph.section[to])
    return false;
  // The host, and other chips, meet a buffer in main memory.
  return std::ranges::none_of(std::array{from, to}, [&](int number) {
    const Task& task = problem.task(number);
    const bool reaches_out = task.op->has_side_effects() &&
                             (task.outputs.empty() || (number != waiting.producer && !task.can_be_cut));
    return reaches_out || wanted_in_main(task, task.forms[forms[number]], buffer);
  });
}

Residency choose_residency(const Problem& problem, Prober& prober, const std::vector<int>& forms,
                           double working_share) {
  return Keeper(problem, prober, forms, working_share).choose();
}

Occupancy measure_occupancy(const Problem& problem, const std::vector<int>& forms,
                            const Residency& residency) {
  const std::size_t tasks = problem.graph.tasks.size();
  Occupancy occupancy{std::vector<Bytes>(tasks + 1), std::vector<Bytes>(tasks + 1)};
  for (std::size_t number = 0; number < problem.graph.buffers.size(); ++number) {
    const Buffer& buffer = problem.graph.buffers[number];
    const Bytes bytes = tile_bytes(problem, forms, buffer);
    const std::vector<bool>& kept = residency.kept[number];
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
