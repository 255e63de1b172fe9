#include "compiler/lowering/repeats.hpp"

#include <unordered_map>

#include "kernels/host/loop_ops.hpp"

namespace tilesim::compiler {
namespace {

/// Fewer turns, or fewer tasks in all, are lowered one by one, which lets loads cross their edges. Assumed.
constexpr int kLeastTurns = 4;
constexpr int kLeastTasks = 96;
/// The turns' own buffers must be this many times all the TCMs. Assumed.
constexpr Bytes kLeastTimesTcm = 16;
/// A TCM that keeps no weights gains little from its size, so this many tasks are folded whatever they hold.
constexpr int kTasksAlwaysFolded = 1024;
/// How often one turn may hold the kind of task with which it starts.
constexpr int kMostPeriodsTried = 32;

/// `count` turns of `period` tasks from `first`.
struct Run {
  int first = 0;
  int period = 0;
  int count = 0;
  std::map<int, std::vector<int>> places;  ///< For each buffer of the first turn, the buffer at each turn.

  int end() const { return first + period * count; }
  int turn_of(int task) const { return (task - first) / period; }
};

class RepeatFolder {
 public:
  RepeatFolder(const PlacementJob& job, TaskGraph& graph)
      : job_(job), graph_(graph), next_of_kind_(graph.tasks.size(), -1) {
    std::unordered_map<int, int> later;
    for (int task = static_cast<int>(graph.tasks.size()) - 1; task >= 0; --task) {
      const auto [entry, is_new] = later.try_emplace(graph.tasks[task].kind, task);
      if (!is_new) next_of_kind_[task] = std::exchange(entry->second, task);
    }
  }

  void fold() {
    std::vector<Run> runs;
    for (int task = 0; task < std::ssize(graph_.tasks);) {
      Run run = longest_run_from(task);
      task = run.count >= kLeastTurns ? run.end() : task + 1;
      if (is_worth_folding(run)) runs.push_back(std::move(run));
    }
    if (!runs.empty()) rebuild(runs);
  }

 private:
  const Origin& origin_of(int task) const { return job_.graph.nodes()[graph_.tasks[task].node].origin; }

  bool are_alike(int a, int b) const {
    const Kind& kind = graph_.kind(a);
    return graph_.tasks[a].kind == graph_.tasks[b].kind && origin_of(a).phase == origin_of(b).phase &&
           (origin_of(a).layer < 0) == (origin_of(b).layer < 0) && !kind.outputs.empty() &&
           kind.forms.size() == 1;
  }

  bool is_flat(int number) const {
    const Buffer& buffer = graph_.buffers[number];
    return buffer.producer < 0 ||
           std::ranges::all_of(graph_.kind(buffer.producer).forms, [&](const Form& form) {
             return form.outputs[buffer.output].layout != memory::Layout::Crouton;
           });
  }

  /// Adds the next turn, if it is the first over other buffers.
  bool extend(Run& run) const {
    const int start = run.end();
    if (start + run.period > std::ssize(graph_.tasks)) return false;
    for (int at = 0; at < run.period; ++at) {
      if (!are_alike(run.first + at, start + at)) return false;
    }
    std::map<int, int> here;
    const auto pair_up = [&](int own, int other) {
      const bool is_local = graph_.buffers[own].producer >= run.first;
      return here.try_emplace(own, other).first->second == other &&
             is_local == (graph_.buffers[other].producer >= start) && is_flat(own) && is_flat(other);
    };
    for (int at = 0; at < run.period; ++at) {
      const Task& own = graph_.tasks[run.first + at];
      const Task& other = graph_.tasks[start + at];
      if (!std::ranges::equal(own.operands, other.operands, pair_up) ||
          !std::ranges::equal(own.results, other.results, pair_up))
        return false;
    }
    for (const auto& [own, other] : here) run.places.try_emplace(own, 1, own).first->second.push_back(other);
    ++run.count;
    return true;
  }

  Run longest_run_from(int first) const {
    Run longest{first};
    int second = next_of_kind_[first];
    for (int tried = 0; second >= 0 && tried < kMostPeriodsTried; ++tried, second = next_of_kind_[second]) {
      Run run{first, second - first, 1};
      if (first + kLeastTurns * run.period > std::ssize(graph_.tasks)) break;
      if (longest.count > 0 && run.period % longest.period == 0 && first + 2 * run.period <= longest.end())
        continue;
      while (extend(run)) {
      }
      if (run.count >= kLeastTurns && run.end() > longest.end()) longest = std::move(run);
    }
    return longest;
  }

  /// The places whose buffers cross an edge of their turn, and differ from turn to turn.
  std::vector<Family> families_of(const Run& run) const {
    std::vector<Family> families;
    for (const auto& [own, members] : run.places) {
      if (std::ranges::count(members, own) == run.count) continue;
      Family family{members, graph_.buffers[own].producer >= run.first, true};
      bool escapes = !family.is_produced;
      for (int turn = 0; turn < run.count && family.is_produced; ++turn) {
        const std::vector<int>& uses = graph_.buffers[members[turn]].uses;
        if (uses.empty()) continue;
        escapes = escapes || run.turn_of(uses.back()) > turn;
        if (turn + 1 < run.count && (uses.back() >= run.end() || run.turn_of(uses.back()) > turn + 1))
          family.is_short_lived = false;
      }
      if (escapes) families.push_back(std::move(family));
    }
    return families;
  }

  bool is_worth_folding(const Run& run) const {
    const int tasks = run.end() - run.first;
    if (run.count < kLeastTurns || tasks < kLeastTasks) return false;
    if (tasks >= kTasksAlwaysFolded && !job_.target.tcm.persistent) return true;
    Bytes bytes = 0;
    for (const Family& family : families_of(run)) bytes += graph_.buffers[family.members[0]].type.bytes();
    return bytes / job_.target.tiles.count * run.count >= kLeastTimesTcm * job_.target.tcm.size;
  }

  Repeat repeat_of(const Run& run) const {
    Repeat repeat{run.count, families_of(run)};
    for (int task = run.first; task < run.first + run.period; ++task) {
      if (origin_of(task).layer < 0) continue;
      const auto [entry, is_new] = repeat.layers.try_emplace(origin_of(task).layer);
      for (int turn = 0; is_new && turn < run.count; ++turn)
        entry->second.push_back(origin_of(task + turn * run.period).layer);
    }
    return repeat;
  }

  /// Adds the tasks of a run's first turn between two edges, which read what crosses them.
  void add_loop(const Run& run, int edge_kind, std::vector<Task>& tasks, std::vector<int>& moved) {
    Task begin{graph_.tasks[run.first].node, edge_kind};
    Task end{graph_.tasks[run.first + run.period - 1].node, edge_kind};
    begin.begins_repeat = static_cast<int>(graph_.repeats.size());
    end.ends_repeat = true;
    for (const Family& family : graph_.repeats.emplace_back(repeat_of(run)).families) {
      if (family.is_produced) end.operands.push_back(family.members[0]);
      for (const int member : family.members) {
        graph_.buffers[member].rotates = true;
        if (graph_.buffers[member].producer < run.first) begin.operands.push_back(member);
      }
    }
    for (const auto& [own, members] : run.places) {
      if (graph_.buffers[own].producer < run.first) continue;
      for (int turn = 1; turn < run.count; ++turn) graph_.buffers[members[turn]].stand_in = own;
    }
    tasks.push_back(std::move(begin));
    for (int task = run.first; task < run.end(); ++task)
      moved[task] = static_cast<int>(tasks.size()) + (task - run.first) % run.period;
    tasks.insert(tasks.end(), graph_.tasks.begin() + run.first,
                 graph_.tasks.begin() + run.first + run.period);
    tasks.push_back(std::move(end));
  }

  void rebuild(const std::vector<Run>& runs) {
    const int edge_kind = static_cast<int>(graph_.kinds.size());
    graph_.kinds.push_back({.op = std::make_shared<EndLoop>(), .forms = {{"edge"}}});
    std::vector<Task> tasks;
    std::vector<int> moved(graph_.tasks.size());
    auto run = runs.begin();
    for (int task = 0; task < std::ssize(moved); ++task) {
      if (run != runs.end() && run->first == task) {
        add_loop(*run, edge_kind, tasks, moved);
        task = (run++)->end() - 1;
        continue;
      }
      moved[task] = static_cast<int>(tasks.size());
      tasks.push_back(graph_.tasks[task]);
    }
    graph_.tasks = std::move(tasks);
    relink(moved);
  }

  void relink(const std::vector<int>& moved) {
    for (Buffer& buffer : graph_.buffers) {
      if (buffer.producer >= 0) buffer.producer = moved[buffer.producer];
      buffer.uses.clear();
    }
    int section = 0;
    int old_section = 0;
    for (int number = 0; number < std::ssize(graph_.tasks); ++number) {
      Task& task = graph_.tasks[number];
      if (task.is_edge_of_repeat() || std::exchange(old_section, task.section) != task.section) ++section;
      task.section = section;
      for (const int operand : task.operands) {
        std::vector<int>& uses = graph_.buffers[operand].uses;
        if (uses.empty() || uses.back() != number) uses.push_back(number);
      }
    }
  }

  const PlacementJob& job_;
  TaskGraph& graph_;
  std::vector<int> next_of_kind_;
};

}  // namespace

void fold_repeats(const PlacementJob& job, TaskGraph& graph) {
  if (job.plan.placement != Placement::Tcm) RepeatFolder(job, graph).fold();
}

}  // namespace tilesim::compiler
