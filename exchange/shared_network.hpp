#pragma once

#include <map>

#include "exchange/network.hpp"

namespace tilesim::exchange {

/// The links of a machine on which one chip stands for all that run its program. Each of its transfers stands
/// for theirs too, and takes the time that the busiest link needs for all of them.
class SharedNetwork : public sc_core::sc_module, public NetworkInterface {
 public:
  /// A transfer's first and last chip, for each copy of a program. The first is the one that is simulated.
  using Pairs = std::vector<std::pair<int, int>>;

  SC_HAS_PROCESS(SharedNetwork);
  /// `pattern_of` gives each send's place in `patterns`, by Offer::origin.
  SharedNetwork(const sc_core::sc_module_name& name, Topology topology, const std::vector<Pairs>& patterns,
                std::unordered_map<const void*, int> pattern_of, ChipOrder order, Cycles setup,
                const memory::Clock& clock);

  void offer(Offer offer) override;
  void begin_run() override;
  void check() const override {}
  void measure(traces::Report& report) override;

 private:
  /// Links that every pattern loads alike.
  struct Kind {
    double cycles_per_byte = 0;
    double free_from = 0;
    double bytes = 0;
    Index messages = 0;
  };
  struct Load {
    int kind = 0;
    double shares = 0;  ///< Of a message's bytes; one that goes both ways round counts a half on each.
    Index messages = 0;
    std::vector<int> traced_links;  ///< Those of the kind that leave the simulated chip.
  };
  struct Pattern {
    std::vector<Load> loads;
    Cycles latency = 0;
  };
  struct Message {
    Offer send;
    Offer receive;
  };

  void sort_links(const std::vector<Pairs>& patterns);
  void launch(Message message);
  void serve();

  Topology topology_;
  std::unordered_map<const void*, int> pattern_of_;
  ChipOrder order_;
  Cycles setup_;
  memory::Clock clock_;
  std::vector<int> kind_of_link_;
  std::vector<Kind> kinds_;
  std::vector<Pattern> patterns_;
  std::unordered_map<std::uint64_t, std::deque<Offer>> unmatched_;
  std::multimap<Cycles, Message> delayed_;    ///< By when they reach the links.
  std::multimap<Cycles, Message> under_way_;  ///< By when they land.
  sc_core::sc_event due_;
  Cycles run_start_ = 0;
  std::vector<traces::LinkEvent> timeline_;
};

}  // namespace tilesim::exchange
