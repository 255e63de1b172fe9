#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <queue>
#include <unordered_map>

#include "exchange/link.hpp"
#include "exchange/topology.hpp"
#include "memory/host_tensor.hpp"
#include "traces/report.hpp"

namespace tilesim::exchange {

class LinkClient {
 public:
  virtual ~LinkClient() = default;
  /// One of the step's transfers has landed. `path` is that of the end that was ready last.
  virtual void landed(int step, const traces::CyclesByActivity& path) = 0;
};

/// One end of a transfer between chips.
struct Offer {
  bool sends = false;
  int from = 0;
  int to = 0;
  int channel = 0;
  Bytes bytes = 0;
  LinkClient* client = nullptr;
  int step = 0;
  int traced_step = -1;           ///< The step's number in the report, if a sender wants its links traced.
  traces::CyclesByActivity path;  ///< The critical path up to this offer.
  Cycles delay = 0;               ///< Of a send: before the transfer's own setup.
  const void* origin = nullptr;   ///< The part of its program that makes the offer.
  Index weight = 1;               ///< Of a send: it is counted so many times, for skipped turns too.
  Cycles skipped = 0;             ///< Of a send: how far its chip's time is ahead of the network's.
  /// Called as the last byte lands: the sender fills the tensor, and the receiver empties it. Empty without
  /// values.
  std::function<void(memory::HostTensor&)> copy;
};

class NetworkInterface : public virtual sc_core::sc_interface {
 public:
  virtual void offer(Offer offer) = 0;

  virtual void begin_run() = 0;
  /// Rethrows what stopped the network, if anything did.
  virtual void check() const = 0;
  /// Writes what the links carried since begin_run().
  virtual void measure(traces::Report& report) = 0;
};

inline constexpr std::size_t kMostLinkEvents = traces::Report::kMostEvents / 4;

/// Equal for the two ends of a transfer.
inline std::uint64_t meeting_point(int channel, int from, int to) {
  constexpr int kChipBits = 20;
  return ((static_cast<std::uint64_t>(channel) << kChipBits | from) << kChipBits) | to;
}

/// All links of a machine, and the routers between them. A transfer starts when both its ends are offered.
class Network : public sc_core::sc_module, public NetworkInterface {
 public:
  SC_HAS_PROCESS(Network);
  Network(const sc_core::sc_module_name& name, Topology topology, Cycles setup, const memory::Clock& clock);

  void offer(Offer offer) override;
  void begin_run() override;
  void check() const override;
  void measure(traces::Report& report) override;

 private:
  struct Message {
    Offer send;
    Offer receive;
    std::vector<Route> routes;
    int routes_left = 0;
  };
  /// A message's head reaches a link of one of its routes, or its tail the route's end.
  struct Hop {
    Passage passage;
    int message = 0;
    int route = 0;
    int position = 0;
    /// Hops of one moment go in an order that does not depend on the kernel's order of processes.
    std::tuple<sc_dt::uint64, int, Index> order;

    bool operator<(const Hop& other) const { return order > other.order; }
  };
  struct Waiting {
    Offer offer;
    Index number = 0;
  };

  void launch(Waiting first, Waiting second);
  void serve();
  void cross(Hop hop);
  void land(int message);
  Cycles cycles_of(const sc_core::sc_time& time) const;

  Topology topology_;
  Cycles setup_;
  memory::Clock clock_;
  std::vector<std::unique_ptr<Link>> links_;
  std::unordered_map<std::uint64_t, std::vector<Waiting>> unmatched_;
  std::vector<Index> offers_made_;  ///< By chip.
  std::deque<Message> messages_;
  std::vector<int> free_messages_;
  std::priority_queue<Hop> hops_;
  sc_core::sc_event due_;
  sc_core::sc_time run_start_;
  std::vector<traces::LinkEvent> timeline_;
  bool timeline_is_whole_ = true;
  std::exception_ptr failure_;
};

}  // namespace tilesim::exchange
