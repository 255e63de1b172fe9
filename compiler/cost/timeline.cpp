#include "compiler/cost/timeline.hpp"

namespace tilesim::compiler {
namespace {

/// A load is followed back over this many groups at most.
constexpr int kMostGroupsAhead = 48;

class Timeline {
 public:
  Timeline(const Problem& problem, const Residency& residency, Bytes capacity)
      : problem_(problem),
        graph_(problem.graph),
        residency_(residency),
        capacity_(capacity),
        setup_(static_cast<double>(problem.job.target.dma.setup)),
        stored_(graph_.tasks.size()) {}

  ScheduleTime run(const std::vector<Choice>& choices) {
    double repeat_began = 0;
    double turns = 1;
    double work = 0;
    double dma = 0;
    double skipped = 0;
    for (const Choice& choice : choices) {
      const Task& task = problem_.task(choice.last);
      if (task.section != section_) cross_edge(task.section);
      if (task.begins_repeat >= 0) {
        repeat_began = now_;
        turns = static_cast<double>(graph_.repeats[task.begins_repeat].count);
      }
      if (task.ends_repeat) skipped += (now_ - repeat_began) * (std::exchange(turns, 1) - 1);
      add(choice);
      work += turns * choice.option->cost.work;
      dma += turns * choice.option->cost.dma;
    }
    return {std::max({now_, bus_, stores_land_}) + skipped, std::max(work, dma)};
  }

 private:
  /// What a later load needs to know of a group.
  struct Past {
    double open_from = 0;  ///< From then on it loads nothing.
    Bytes spare = 0;
    bool stops_loads = false;
  };
  struct Load {
    double ready = 0;  ///< When main memory has its source.
    double cycles = 0;
    Bytes bytes = 0;
  };

  void cross_edge(int section) {
    section_ = section;
    now_ = bus_ = std::max({now_, bus_, stores_land_});
    past_.clear();
    earliest_ = 0;
  }

  double ready_time(int buffer) const {
    const int producer = graph_.buffers[buffer].producer;
    return producer < 0 ? 0 : stored_[producer];
  }

  void list_loads(const Choice& choice) {
    loads_.clear();
    operands_.clear();
    for (int task = choice.first; task <= choice.last; ++task) {
      for (const int buffer : problem_.task(task).operands) {
        operands_.push_back(buffer);
        // One that is kept for its next use is fetched whole.
        const Buffer& whole = graph_.buffers[buffer];
        const std::vector<bool>& kept = residency_.kept[buffer];
        const std::size_t use = std::ranges::lower_bound(whole.uses, task) - whole.uses.begin();
        if (!residency_.pinned[buffer] && !kept[use] && use + 1 < kept.size() && kept[use + 1])
          loads_.push_back({ready_time(buffer), dma_cycles(problem_.job.target, whole.type.bytes()),
                            problem_.tile_bytes(whole)});
      }
    }
    for (const EdgeTransfer& load : choice.option->cost.first_loads)
      loads_.push_back(
          {load.operand < 0 ? now_ : ready_time(operands_[load.operand]), load.cycles, load.bytes});
    std::ranges::sort(loads_, {}, &Load::ready);
  }

  double start_of(const Load& load) {
    std::size_t group = past_.size();
    const std::size_t earliest = std::max(earliest_, group - std::min<std::size_t>(group, kMostGroupsAhead));
    double start = now_;
    while (group > earliest && start > load.ready && past_[group - 1].spare >= load.bytes) {
      Past& past = past_[--group];
      past.spare -= load.bytes;
      start = past.open_from;
      if (past.stops_loads) break;
    }
    earliest_ = group;
    return std::max(start, load.ready);
  }

  void add(const Choice& choice) {
    const GroupCost& cost = choice.option->cost;
    Bytes spare = capacity_ - choice.bytes();
    list_loads(choice);
    // The stores before are waited for first, unless their buffers can stay.
    if (storing_ > spare) now_ = std::max(now_, stores_land_);
    spare -= storing_ > spare ? 0 : storing_;
    double within = cost.dma - cost.last_stores.cycles;
    for (const EdgeTransfer& load : cost.first_loads) within -= load.cycles;
    double begin = now_;
    for (const Load& load : loads_) {
      loads_end_ = std::max(loads_end_, start_of(load) + setup_) + load.cycles;
      // Loads and stores share the memory, whichever was started first.
      bus_ = std::max(bus_ + load.cycles, loads_end_);
      if (loads_end_ > stores_start_ && loads_end_ - load.cycles < stores_land_) loads_end_ = bus_;
      begin = std::max(begin, loads_end_);
    }
    const bool loads_within = within > 1;
    if (loads_within) bus_ = std::max(bus_, begin) + within;
    now_ = std::max(begin + cost.body, loads_within ? bus_ : 0);
    past_.push_back({loads_within ? now_ - cost.last_turn : begin, spare, loads_within});
    if (loads_within) bus_ = loads_end_ = std::max(std::min(bus_, now_), now_ - cost.last_turn);
    storing_ = cost.last_stores.bytes;
    if (cost.last_stores.cycles > 0) {
      stores_start_ = std::max(stores_land_, now_ + setup_);
      stores_land_ = stores_start_ + cost.last_stores.cycles;
      bus_ += cost.last_stores.cycles;
    }
    stored_[choice.last] = std::max(now_, stores_land_);
  }

  const Problem& problem_;
  const TaskGraph& graph_;
  const Residency& residency_;
  Bytes capacity_;
  double setup_;
  double now_ = 0;  ///< When the tiles are free.
  double bus_ = 0;  ///< When main memory would have moved everything so far, back to back.
  double loads_end_ = 0;
  double stores_start_ = 0;  ///< Of the latest stores.
  double stores_land_ = 0;
  Bytes storing_ = 0;
  int section_ = 0;
  std::size_t earliest_ = 0;  ///< Loads keep their order.
  std::vector<Past> past_;
  std::vector<double> stored_;  ///< For each task, when its results are in main memory.
  std::vector<int> operands_;
  std::vector<Load> loads_;
};

}  // namespace

ScheduleTime time_schedule(const Problem& problem, const Residency& residency,
                           const std::vector<Choice>& choices, Bytes capacity) {
  return Timeline(problem, residency, capacity).run(choices);
}

}  // namespace tilesim::compiler
