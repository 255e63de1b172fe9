#include "exchange/network.hpp"

namespace tilesim::exchange {

using sc_core::sc_time;

Network::Network(const sc_core::sc_module_name& name, Topology topology, Cycles setup,
                 const memory::Clock& clock)
    : sc_module(name),
      topology_(std::move(topology)),
      setup_(setup),
      clock_(clock),
      links_(topology_.links()),
      offers_made_(topology_.source(topology_.links())) {
  for (int link = 0; link < topology_.links(); ++link) {
    if (topology_.destination(link) == Topology::kNoChip) continue;
    links_[link] = std::make_unique<Link>(fmt::format("link_{}", link).c_str(), topology_.wire(link), clock);
  }
  SC_METHOD(serve);
  sensitive << due_;
  dont_initialize();
}

void Network::offer(Offer offer) {
  std::vector<Waiting>& queue = unmatched_[meeting_point(offer.channel, offer.from, offer.to)];
  const Index number = offers_made_[offer.sends ? offer.from : offer.to]++;
  if (queue.empty() || queue.front().offer.sends == offer.sends)
    return queue.push_back({std::move(offer), number});
  Waiting first = std::move(queue.front());
  queue.erase(queue.begin());
  launch(std::move(first), {std::move(offer), number});
}

void Network::launch(Waiting first, Waiting second) {
  Waiting& send = first.offer.sends ? first : second;
  Waiting& receive = first.offer.sends ? second : first;
  ensure(send.offer.bytes == receive.offer.bytes, "both ends of a transfer have one size");
  if (free_messages_.empty()) {
    free_messages_.push_back(static_cast<int>(messages_.size()));
    messages_.emplace_back();
  }
  const int id = free_messages_.back();
  free_messages_.pop_back();
  Message& message = messages_[id];
  message.routes = topology_.routes(send.offer.from, send.offer.to);
  message.routes_left = static_cast<int>(message.routes.size());
  // A tick later than the offer, so that every chip has made this cycle's offers before a link chooses.
  const sc_time wait = clock_.time_of(setup_ + send.offer.delay) + sc_time::from_value(1);
  const sc_time start = sc_core::sc_time_stamp() + wait;
  for (int route = 0; route < message.routes_left; ++route)
    hops_.push({{start, start}, id, route, 0, {start.value(), send.offer.from, 2 * send.number + route}});
  message.send = std::move(send.offer);
  message.receive = std::move(receive.offer);
  due_.notify(wait);
}

void Network::serve() {
  const sc_dt::uint64 now = sc_core::sc_time_stamp().value();
  try {
    while (!hops_.empty() && std::get<0>(hops_.top().order) <= now) {
      const Hop hop = hops_.top();
      hops_.pop();
      cross(hop);
    }
  } catch (...) {
    failure_ = std::current_exception();
    return;
  }
  if (!hops_.empty()) due_.notify(sc_time::from_value(std::get<0>(hops_.top().order) - now));
}

void Network::cross(Hop hop) {
  Message& message = messages_[hop.message];
  const Route& route = message.routes[hop.route];
  if (hop.position == std::ssize(route)) {
    if (--message.routes_left == 0) land(hop.message);
    return;
  }
  const Bytes bytes = (message.send.bytes + hop.route) / std::ssize(message.routes);
  const int number = route[hop.position++];
  Link& link = *links_[number];
  hop.passage = link.carry(bytes, hop.passage, message.send.weight);
  if (message.send.traced_step >= 0) {
    const Cycles start = cycles_of(link.last().head - run_start_);
    timeline_is_whole_ = timeline_.size() < kMostLinkEvents;
    if (timeline_is_whole_)
      timeline_.push_back({number, message.send.traced_step, start + message.send.skipped,
                           cycles_of(link.last().tail - run_start_) - start, bytes});
  }
  const bool arrives = hop.position == std::ssize(route);
  std::get<0>(hop.order) = (arrives ? clock_.time_of(cycles_of(hop.passage.tail)) : hop.passage.head).value();
  hops_.push(hop);
}

void Network::land(int message) {
  const Offer& send = messages_[message].send;
  const Offer& receive = messages_[message].receive;
  if (send.copy) {
    memory::HostTensor payload;
    send.copy(payload);
    receive.copy(payload);
  }
  const traces::CyclesByActivity& path = receive.path.total() > send.path.total() ? receive.path : send.path;
  send.client->landed(send.step, path);
  receive.client->landed(receive.step, path);
  free_messages_.push_back(message);
}

Cycles Network::cycles_of(const sc_time& time) const {
  return ceil_div(static_cast<Index>(time.value()), static_cast<Index>(clock_.time_of(1).value()));
}

void Network::begin_run() {
  run_start_ = sc_core::sc_time_stamp();
  timeline_.clear();
  timeline_is_whole_ = true;
}

void Network::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Network::measure(traces::Report& report) {
  report.links.clear();
  report.traffic.link_bytes = 0;
  std::vector<int> listed(links_.size());
  for (int link = 0; link < topology_.links(); ++link) {
    const Link::Use use = links_[link] ? links_[link]->take_use() : Link::Use{};
    if (use.messages == 0) continue;
    listed[link] = static_cast<int>(report.links.size());
    report.links.push_back(
        {topology_.source(link), topology_.destination(link), use.bytes, use.messages, cycles_of(use.busy)});
    report.traffic.link_bytes += use.bytes;
  }
  report.link_timeline = timeline_;
  for (traces::LinkEvent& event : report.link_timeline) event.link = listed[event.link];
  report.timeline_is_whole = report.timeline_is_whole && timeline_is_whole_;
}

}  // namespace tilesim::exchange
