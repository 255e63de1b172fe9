#include "exchange/routes.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace tilesim::exchange {

Routes::Routes(const Mesh& mesh, int network)
    : mesh_(mesh),
      network_(network),
      first_(network),
      second_(1 - network),
      sent_(mesh.routers()),
      received_(mesh.routers()),
      targets_of_branch_(mesh.extent(first_)),
      amount_of_trunk_(mesh.extent(second_)),
      hops_of_trunk_(mesh.extent(second_)),
      is_receiver_(mesh.routers()) {
  for (int direction = 0; direction < kLinksOfRouter; ++direction)
    changes_[direction].resize(mesh.routers() + mesh.extent(1 - direction / 2));
}

Routes::Reach Routes::reach(int axis, int from, std::span<const int> targets) const {
  Reach found;
  for (const int to : targets) {
    const int way = mesh_.way(network_, axis, from, to);
    found = {std::max(found.rising, way), std::max(found.falling, -way)};
  }
  return found;
}

void Routes::add_run(int axis, int line, int from, Reach run, Index amount) {
  const int extent = mesh_.extent(axis);
  // A link has the coordinate of the router that it leaves.
  const auto add_links = [&](int direction, int begin, int count) {
    if (count == 0) return;
    Index* changes = &changes_[direction][line * (extent + 1)];
    if (begin < 0) begin += extent;
    const int end = begin + count;
    changes[begin] += amount;
    changes[end <= extent ? end : end - extent] -= amount;
    if (end > extent) changes[0] += amount;
  };
  add_links(2 * axis, from, run.rising);
  add_links(2 * axis + 1, from - run.falling + 1, run.falling);
}

void Routes::add(std::span<const Sender> senders, std::span<const Place> receivers, Ends ends) {
  add_ports(senders, receivers, ends);
  for (const Place receiver : receivers) {
    std::vector<int>& targets = targets_of_branch_[along(receiver, first_)];
    if (targets.empty()) branches_.push_back(along(receiver, first_));
    targets.push_back(along(receiver, second_));
  }
  // Senders on one trunk share the branches' routes, so those are added once for each trunk.
  for (const auto& [place, amount] : senders) {
    const int trunk = along(place, second_);
    const Reach run = reach(first_, along(place, first_), branches_);
    add_run(first_, trunk, along(place, first_), run, amount);
    if (amount_of_trunk_[trunk] == 0) trunks_.push_back(trunk);
    amount_of_trunk_[trunk] += amount;
    hops_of_trunk_[trunk] = std::max(hops_of_trunk_[trunk], run.farthest());
  }
  for (const int trunk : trunks_) {
    const Index amount = std::exchange(amount_of_trunk_[trunk], 0);
    const int before = std::exchange(hops_of_trunk_[trunk], 0);
    for (const int branch : branches_) {
      const Reach run = reach(second_, trunk, targets_of_branch_[branch]);
      add_run(second_, branch, trunk, run, amount);
      hops_ = std::max(hops_, before + run.farthest());
    }
  }
  for (const int branch : branches_) targets_of_branch_[branch].clear();
  branches_.clear();
  trunks_.clear();
}

void Routes::add_ports(std::span<const Sender> senders, std::span<const Place> receivers, Ends ends) {
  const auto router = [&](Place place) { return mesh_.outlet(0, Outlet::East, place); };
  for (const Place receiver : receivers) is_receiver_[router(receiver)] = ends == Ends::Tiles;
  Index total = 0;
  for (const auto& [place, amount] : senders) {
    const bool keeps_its_own = is_receiver_[router(place)];
    if (keeps_its_own) received_[router(place)] -= amount;
    if (ends != Ends::FromMemory && (!keeps_its_own || receivers.size() > 1)) sent_[router(place)] += amount;
    total += amount;
  }
  for (const Place receiver : receivers) {
    is_receiver_[router(receiver)] = false;
    if (ends != Ends::ToMemory) received_[router(receiver)] += total;
  }
}

std::vector<Index> Routes::totals() const {
  std::vector<Index> amounts(kLinksOfRouter * mesh_.routers());
  for (int direction = 0; direction < kLinksOfRouter; ++direction) {
    const int axis = direction / 2;
    const int extent = mesh_.extent(axis);
    for (int line = 0; line < mesh_.extent(1 - axis); ++line) {
      Index carried = 0;
      for (int at = 0; at < extent; ++at) {
        carried += changes_[direction][line * (extent + 1) + at];
        amounts[mesh_.outlet(0, static_cast<Outlet>(direction),
                             axis == 0 ? Place{at, line} : Place{line, at})] = carried;
      }
    }
  }
  amounts.insert(amounts.end(), sent_.begin(), sent_.end());
  amounts.insert(amounts.end(), received_.begin(), received_.end());
  return amounts;
}

LoadBuilder::LoadBuilder(const Mesh& mesh) : mesh_(mesh), load_{std::vector<double>(mesh.resources())} {}

void LoadBuilder::start_routes() {
  while (std::ssize(routes_) < mesh_.spec().networks)
    routes_.emplace_back(mesh_, static_cast<int>(routes_.size()));
}

void LoadBuilder::add_message(std::span<const Sender> senders, std::span<const Place> receivers, Ends ends) {
  start_routes();
  for (Routes& routes : routes_) routes.add(senders, receivers, ends);
}

double LoadBuilder::busiest_with(int network, const std::vector<Index>& totals, double unit_bytes) const {
  const int first = mesh_.outlet(network, Outlet::East, {});
  double busiest = 0;
  for (int outlet = 0; outlet < std::ssize(totals); ++outlet) {
    const double bytes = load_.bytes[first + outlet] + static_cast<double>(totals[outlet]) * unit_bytes;
    busiest = std::max(busiest, bytes * mesh_.cycles_per_byte(first + outlet));
  }
  return busiest;
}

void LoadBuilder::take(int network, const std::vector<Index>& totals, double unit_bytes) {
  if (unit_bytes == 0) return;
  const int first = mesh_.outlet(network, Outlet::East, {});
  for (int outlet = 0; outlet < std::ssize(totals); ++outlet)
    add(first + outlet, static_cast<double>(totals[outlet]) * unit_bytes);
  load_.hops = std::max(load_.hops, routes_[network].hops());
}

void LoadBuilder::end_transfer(double unit_bytes) {
  if (routes_.empty()) return;
  const std::vector<Index> first = routes_[0].totals();
  double on_first = 1;
  if (routes_.size() > 1) {
    const std::vector<Index> second = routes_[1].totals();
    double least = std::numeric_limits<double>::infinity();
    for (const double share : {0.5, 0.75, 0.25, 1.0, 0.0}) {
      const double busiest = std::max(busiest_with(0, first, share * unit_bytes),
                                      busiest_with(1, second, (1 - share) * unit_bytes));
      if (busiest < least) on_first = share;
      least = std::min(least, busiest);
    }
    take(1, second, (1 - on_first) * unit_bytes);
  }
  take(0, first, on_first * unit_bytes);
  routes_.clear();
}

void LoadBuilder::add_flows(std::span<const Flow> flows) {
  start_routes();
  for (const Flow& flow : flows) {
    const int source = mesh_.named_controller_at(flow.from);
    const int sink = mesh_.named_controller_at(flow.to);
    const Sender sender{flow.from, flow.bytes};
    routes_[flow.network].add({&sender, 1}, {&flow.to, 1},
                              source >= 0 ? Ends::FromMemory
                              : sink >= 0 ? Ends::ToMemory
                                          : Ends::Tiles);
    const auto bytes = static_cast<double>(flow.bytes);
    for (const int controller : {source, sink}) {
      if (controller >= 0) add(mesh_.controller(controller), bytes);
    }
    if (source >= 0 || sink >= 0) add(mesh_.requests(source >= 0 ? flow.to : flow.from), bytes);
  }
  for (int network = 0; network < std::ssize(routes_); ++network) take(network, routes_[network].totals(), 1);
  routes_.clear();
}

void LoadBuilder::add_to_controllers(double bytes) {
  const int count = static_cast<int>(mesh_.controllers().size());
  for (int controller = 0; controller < count; ++controller) add(mesh_.controller(controller), bytes / count);
}

MeshLoad LoadBuilder::finish() {
  for (int resource = 0; resource < mesh_.resources(); ++resource) {
    if (load_.bytes[resource] == 0) continue;
    double& busiest = mesh_.is_link(resource) ? load_.link_cycles : load_.end_cycles;
    busiest = std::max(busiest, load_.bytes[resource] * mesh_.cycles_per_byte(resource));
  }
  return std::move(load_);
}

}  // namespace tilesim::exchange
