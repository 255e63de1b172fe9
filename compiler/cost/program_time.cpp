#include "compiler/cost/program_time.hpp"

#include <deque>
#include <limits>
#include <numeric>
#include <unordered_map>

namespace tilesim::compiler {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

bool is_store(const tiles::Program& program, const tiles::Step& step) {
  const auto* dma = std::get_if<tiles::DmaStart>(&step.action);
  return dma != nullptr && program.variables[dma->transfers[0].destination].space != memory::Space::Tcm;
}

/// A queue of loads and one of stores, which share main memory equally while both move.
class DmaQueues {
 public:
  explicit DmaQueues(const tiles::Target& target)
      : setup_(static_cast<double>(target.dma.setup)), latency_(dma_cycles(target, 0)) {}

  void start(bool stores, int ticket, double cycles, double now) {
    Queue& queue = queues_[stores ? 1 : 0];
    queue.jobs.push_back({ticket, now + setup_, cycles - latency_});
    ++tickets_[ticket].started;
  }

  /// Returns when the ticket's oldest transfer has landed, or `now`.
  double wait(int number, double now) {
    Ticket& ticket = tickets_[number];
    ticket.awaited = std::min(ticket.awaited + 1, ticket.started);
    while (ticket.landed < ticket.awaited) advance(kNever);
    return std::max(now, time_);
  }

  void catch_up(double now) {
    while (time_ < now) advance(now);
  }

 private:
  struct Job {
    int ticket = 0;
    double ready = 0;
    double left = 0;
  };
  struct Queue {
    std::deque<Job> jobs;
    double last_landing = 0;
  };
  struct Ticket {
    Index started = 0;
    Index landed = 0;
    Index awaited = 0;
  };

  double moves_from(const Queue& queue) const {
    return queue.jobs.empty() ? kNever : std::max(queue.jobs.front().ready, queue.last_landing) + latency_;
  }

  /// To the next start or landing, or to `until`.
  void advance(double until) {
    const auto is_moving = [&](const Queue& queue) { return moves_from(queue) <= time_; };
    const auto sharers = static_cast<double>(std::ranges::count_if(queues_, is_moving));
    const auto next_event = [&](const Queue& queue) {
      return is_moving(queue) ? time_ + queue.jobs.front().left * sharers : moves_from(queue);
    };
    const double next = std::min({until, next_event(queues_[0]), next_event(queues_[1])});
    for (Queue& queue : queues_) {
      if (!is_moving(queue)) continue;
      if (next < next_event(queue)) {
        queue.jobs.front().left -= (next - time_) / sharers;
        continue;
      }
      ++tickets_[queue.jobs.front().ticket].landed;
      queue.jobs.pop_front();
      queue.last_landing = next;
    }
    time_ = next;
  }

  double setup_;
  double latency_;
  double time_ = 0;
  std::array<Queue, 2> queues_;
  std::unordered_map<int, Ticket> tickets_;
};

class ProgramTimer {
 public:
  ProgramTimer(const tiles::Program& program, const tiles::Pricing& pricing, const tiles::Target& target)
      : steps_(program.steps), dma_(target), spent_(steps_.size()), next_edge_(steps_.size()) {
    std::vector<std::pair<int, int>> open;  // Each loop's beginning, and its latest section's.
    for (int step = 0; step < std::ssize(steps_); ++step) {
      const tiles::StepPrice& price = pricing.steps[step];
      work_.push_back(static_cast<double>(step_cycles(price, target)));
      transfer_.push_back(price.bus_bytes > 0 ? dma_cycles(target, price) : dma_cycles(target, 0));
      const auto& action = steps_[step].action;
      stores_.push_back(is_store(program, steps_[step]));
      if (std::holds_alternative<tiles::LoopBegin>(action)) open.emplace_back(step, step);
      if (std::holds_alternative<tiles::Stagger>(action))
        next_edge_[std::exchange(open.back().second, step)] = step;
      if (!std::holds_alternative<tiles::LoopEnd>(action)) continue;
      next_edge_[open.back().first] = next_edge_[open.back().second] = step;
      open.pop_back();
    }
  }

  std::vector<double> run() {
    run_steps(0, static_cast<int>(steps_.size()), 0);
    return std::move(spent_);
  }

 private:
  void run_steps(int first, int end, Index turn) {
    for (int step = first; step < end; ++step) {
      const auto& action = steps_[step].action;
      const double before = now_;
      if (!std::holds_alternative<tiles::LoopBegin>(action)) now_ += work_[step];
      if (const auto* dma = std::get_if<tiles::DmaStart>(&action)) {
        dma_.catch_up(now_);
        dma_.start(stores_[step], dma->ticket, transfer_[step], now_);
      } else if (const auto* wait = std::get_if<tiles::Wait>(&action)) {
        if (const auto* started = std::get_if<tiles::DmaStart>(&steps_[wait->step].action))
          now_ = dma_.wait(started->ticket, now_);
      }
      spent_[step] += now_ - before;
      if (const auto* section = std::get_if<tiles::Stagger>(&action)) {
        if (!section->runs(turn - section->delay)) step = next_edge_[step] - 1;
      } else if (const auto* loop = std::get_if<tiles::LoopBegin>(&action)) {
        run_loop(*loop, step, next_edge_[step]);
        step = next_edge_[step];
      }
    }
  }

  /// Of the turns that are alike, the second period stands for the rest. The first step, which begins the
  /// loop, takes its time between turns.
  void run_loop(const tiles::LoopBegin& loop, int first, int end) {
    std::vector<std::vector<double>> after_one(loop.alike.size());
    for (Index turn = 0; turn < loop.count; ++turn) {
      for (std::size_t level = 0; level < loop.alike.size(); ++level) {
        const auto place = loop.alike[level].place_of(turn);
        if (place && place->done == 1) after_one[level].assign(spent_.begin() + first, spent_.begin() + end);
        if (!place || place->done != 2) continue;
        const Index periods = place->left - 1;
        for (int step = first; step < end; ++step)
          spent_[step] += static_cast<double>(periods) * (spent_[step] - after_one[level][step - first]);
        turn += periods * loop.alike[level].period;
      }
      if (turn > 0) {
        now_ += work_[first];
        spent_[first] += work_[first];
      }
      run_steps(first + 1, end, turn);
    }
  }

  const std::vector<tiles::Step>& steps_;
  DmaQueues dma_;
  std::vector<double> work_;
  std::vector<double> transfer_;
  std::vector<bool> stores_;
  std::vector<double> spent_;
  std::vector<int> next_edge_;  ///< A loop's end; a section's next section, or the end of its loop.
  double now_ = 0;
};

}  // namespace

std::vector<double> time_program(const tiles::Program& program, const tiles::Pricing& pricing,
                                 const tiles::Target& target) {
  return ProgramTimer(program, pricing, target).run();
}

double least_cycles(const tiles::Program& program, const tiles::Pricing& pricing,
                    const tiles::Target& target) {
  const std::vector<Index> runs = count_runs(program);
  double work = 0;
  double loading = 0;
  for (std::size_t step = 0; step < runs.size(); ++step) {
    const tiles::StepPrice& price = pricing.steps[step];
    work += static_cast<double>(runs[step] * step_cycles(price, target));
    if (price.bus_bytes > 0 && !is_store(program, program.steps[step]))
      loading += static_cast<double>(runs[step]) * dma_cycles(target, price);
  }
  return std::max(work, loading);
}

double program_cycles(const tiles::Program& program, const tiles::Pricing& pricing,
                      const tiles::Target& target) {
  const std::vector<double> spent = time_program(program, pricing, target);
  return std::reduce(spent.begin(), spent.end());
}

}  // namespace tilesim::compiler
