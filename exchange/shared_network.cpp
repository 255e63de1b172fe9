#include "exchange/shared_network.hpp"

#include <cmath>

namespace tilesim::exchange {
namespace {

/// What a pattern asks of one link.
struct LinkUse {
  double shares = 0;
  Index messages = 0;

  auto operator<=>(const LinkUse&) const =
      default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.
};

}  // namespace

SharedNetwork::SharedNetwork(const sc_core::sc_module_name& name, Topology topology,
                             const std::vector<Pairs>& patterns,
                             std::unordered_map<const void*, int> pattern_of, ChipOrder order, Cycles setup,
                             const memory::Clock& clock)
    : sc_module(name),
      topology_(std::move(topology)),
      pattern_of_(std::move(pattern_of)),
      order_(order),
      setup_(setup),
      clock_(clock) {
  sort_links(patterns);
  SC_METHOD(serve);
  sensitive << due_;
  dont_initialize();
}

void SharedNetwork::sort_links(const std::vector<Pairs>& patterns) {
  const int links = topology_.links();
  std::vector<std::vector<LinkUse>> uses;
  kind_of_link_.resize(links);
  for (const Pairs& pairs : patterns) {
    std::vector<LinkUse>& use = uses.emplace_back(links);
    Cycles& longest = patterns_.emplace_back().latency;
    for (const auto& [from, to] : pairs) {
      const std::vector<Route> routes = topology_.routes(from, to);
      for (const Route& route : routes) {
        Cycles latency = 0;
        for (const int link : route) {
          use[link] = {use[link].shares + 1 / static_cast<double>(routes.size()), use[link].messages + 1};
          latency += topology_.wire(link).latency;
        }
        longest = std::max(longest, latency);
      }
    }
    std::map<std::tuple<int, double, LinkUse>, int> finer;
    for (int link = 0; link < links; ++link) {
      const std::tuple key(kind_of_link_[link], topology_.wire(link).bandwidth, use[link]);
      kind_of_link_[link] = finer.try_emplace(key, static_cast<int>(finer.size())).first->second;
    }
  }
  // Kinds are numbered in the order of their first links.
  for (int link = 0; link < links; ++link) {
    const int kind = kind_of_link_[link];
    const bool is_first = kind == std::ssize(kinds_);
    if (is_first) kinds_.push_back({clock_.hertz() / topology_.wire(link).bandwidth});
    for (std::size_t number = 0; number < patterns.size(); ++number) {
      const LinkUse& use = uses[number][link];
      if (use.messages == 0) continue;
      std::vector<Load>& loads = patterns_[number].loads;
      if (is_first) loads.push_back({kind, use.shares, use.messages});
      if (topology_.source(link) == patterns[number].front().first)
        std::ranges::find(loads, kind, &Load::kind)->traced_links.push_back(link);
    }
  }
}

void SharedNetwork::offer(Offer offer) {
  std::deque<Offer>& queue =
      unmatched_[meeting_point(offer.channel, order_.program_on(offer.from), order_.program_on(offer.to))];
  if (queue.empty() || queue.front().sends == offer.sends) return queue.push_back(std::move(offer));
  Message message{std::move(queue.front()), std::move(offer)};
  queue.pop_front();
  if (!message.send.sends) std::swap(message.send, message.receive);
  const Cycles wait = setup_ + message.send.delay;
  delayed_.emplace(clock_.now() + wait, std::move(message));
  due_.notify(clock_.time_of(wait));
}

void SharedNetwork::launch(Message message) {
  const Pattern& pattern = patterns_[pattern_of_.at(message.send.origin)];
  const auto now = static_cast<double>(clock_.now());
  double last_byte = now;
  for (const Load& load : pattern.loads) {
    Kind& kind = kinds_[load.kind];
    const double start = std::max(now, kind.free_from);
    const double bytes = load.shares * static_cast<double>(message.send.bytes);
    kind = {kind.cycles_per_byte, start + bytes * kind.cycles_per_byte,
            kind.bytes + bytes * static_cast<double>(message.send.weight),
            kind.messages + load.messages * message.send.weight};
    last_byte = std::max(last_byte, kind.free_from);
    for (const int link : load.traced_links) {
      if (message.send.traced_step < 0 || timeline_.size() == kMostLinkEvents) break;
      timeline_.push_back({link, message.send.traced_step,
                           whole_cycles(start) - run_start_ + message.send.skipped,
                           whole_cycles(kind.free_from) - whole_cycles(start), std::llround(bytes)});
    }
  }
  under_way_.emplace(whole_cycles(last_byte) + pattern.latency, std::move(message));
}

void SharedNetwork::serve() {
  const Cycles now = clock_.now();
  while (!delayed_.empty() && delayed_.begin()->first <= now)
    launch(std::move(delayed_.extract(delayed_.begin()).mapped()));
  while (!under_way_.empty() && under_way_.begin()->first <= now) {
    const auto [send, receive] = std::move(under_way_.extract(under_way_.begin()).mapped());
    const traces::CyclesByActivity& path =
        receive.path.total() > send.path.total() ? receive.path : send.path;
    send.client->landed(send.step, path);
    receive.client->landed(receive.step, path);
  }
  for (const auto* messages : {&delayed_, &under_way_}) {
    if (!messages->empty()) due_.notify(clock_.time_of(messages->begin()->first - now));
  }
}

void SharedNetwork::begin_run() {
  run_start_ = clock_.now();
  timeline_.clear();
  for (Kind& kind : kinds_) kind = {kind.cycles_per_byte};
}

void SharedNetwork::measure(traces::Report& report) {
  report.links.clear();
  report.traffic.link_bytes = 0;
  std::vector<int> listed(kind_of_link_.size());
  for (int link = 0; link < topology_.links(); ++link) {
    const Kind& kind = kinds_[kind_of_link_[link]];
    if (kind.messages == 0) continue;
    listed[link] = static_cast<int>(report.links.size());
    report.links.push_back({topology_.source(link), topology_.destination(link), std::llround(kind.bytes),
                            kind.messages, whole_cycles(kind.bytes * kind.cycles_per_byte)});
    report.traffic.link_bytes += report.links.back().bytes;
  }
  report.link_timeline = timeline_;
  for (traces::LinkEvent& event : report.link_timeline) event.link = listed[event.link];
  report.timeline_is_whole = report.timeline_is_whole && timeline_.size() < kMostLinkEvents;
}

}  // namespace tilesim::exchange
