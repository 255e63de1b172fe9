#pragma once

#include <deque>
#include <map>

#include "exchange/network.hpp"
#include "tiles/host.hpp"
#include "tiles/program.hpp"

namespace tilesim::tiles {

/// Runs a chip's collectives beside its tiles. It has no process: each landing starts the next transfers.
class LinkEngine : public exchange::LinkClient {
 public:
  struct Job {
    int step = 0;
    const LinkStart* links = nullptr;
    RunPosition position;
    Cycles began = 0;  ///< When it came first in its queue.
  };
  /// Offers one end of a transfer for the job. Its landing is to be told to the engine, under `token`.
  using Offerer =
      std::function<void(const Job& job, const LinkEnd& end, bool sends, int token, Cycles delay)>;

  LinkEngine(const memory::Clock& clock, Offerer offer, std::function<void(const Job&)> finished)
      : clock_(clock), offer_(std::move(offer)), finished_(std::move(finished)) {}

  void start(Job job);
  /// Adds how far its work has come, relative to now.
  void describe(std::vector<Cycles>& state) const;
  void landed(int token, const traces::CyclesByActivity& path) override;

 private:
  struct Lane {
    std::size_t leg = 0;
    Index turn = 0;
    std::size_t pending = 0;
  };
  struct Queue {
    std::deque<Job> jobs;
    std::vector<Lane> lanes;
    std::size_t busy_lanes = 0;
  };

  void begin_job(Queue& queue);
  void begin_turn(Queue& queue, int lane);

  memory::Clock clock_;
  Offerer offer_;
  std::function<void(const Job&)> finished_;
  std::map<int, Queue> queues_;
};

}  // namespace tilesim::tiles
