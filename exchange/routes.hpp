#pragma once

#include <array>

#include "exchange/mesh.hpp"

namespace tilesim::exchange {

/// A tile or a controller, and how much it gives to a message. The unit is the caller's.
struct Sender {
  Place place;
  Index amount = 0;
};

/// Which ends of a message are tiles, whose ports it passes.
enum class Ends : std::uint8_t { Tiles, FromMemory, ToMemory };

/// Adds up dimension-ordered routes on one network. A message to several receivers is a tree: it runs along
/// the first axis, and branches into each line that has one of them.
class Routes {
 public:
  Routes(const Mesh& mesh, int network);

  /// Each sender's amount goes to all the receivers.
  void add(std::span<const Sender> senders, std::span<const Place> receivers, Ends ends);
  /// The amounts on this network's outlets, which are the mesh's resources from outlet(network, East, {0, 0})
  /// on.
  std::vector<Index> totals() const;
  int hops() const { return hops_; }

 private:
  /// How far a tree runs from its root, both ways along one line.
  struct Reach {
    int rising = 0;
    int falling = 0;

    int farthest() const { return std::max(rising, falling); }
  };

  static int along(Place place, int axis) { return axis == 0 ? place.x : place.y; }
  Reach reach(int axis, int from, std::span<const int> targets) const;
  void add_run(int axis, int line, int from, Reach run, Index amount);
  void add_ports(std::span<const Sender> senders, std::span<const Place> receivers, Ends ends);

  const Mesh& mesh_;
  int network_;
  int first_;  ///< The axis that routes take first.
  int second_;
  /// For each direction, line after line, by how much a link carries more than the one before it.
  std::array<std::vector<Index>, kLinksOfRouter> changes_;
  std::vector<Index> sent_;  ///< By router.
  std::vector<Index> received_;
  int hops_ = 0;

  // Of the message in hand, by coordinate; empty or 0 between messages.
  std::vector<int> branches_;
  std::vector<std::vector<int>> targets_of_branch_;
  std::vector<int> trunks_;
  std::vector<Index> amount_of_trunk_;
  std::vector<int> hops_of_trunk_;
  std::vector<bool> is_receiver_;  ///< By router.
};

/// Builds the load of several transfers. With two networks, each transfer is divided between them so as to
/// leave the busiest outlet least busy.
class LoadBuilder {
 public:
  explicit LoadBuilder(const Mesh& mesh);

  void add_message(std::span<const Sender> senders, std::span<const Place> receivers, Ends ends);
  /// Ends the transfer of the messages since the last, whose amounts are in units of so many bytes.
  void end_transfer(double unit_bytes);
  /// A flow names its own network.
  void add_flows(std::span<const Flow> flows);
  void add(int resource, double bytes) { load_.bytes[resource] += bytes; }
  /// In equal parts.
  void add_to_controllers(double bytes);
  MeshLoad finish();

 private:
  void start_routes();
  double busiest_with(int network, const std::vector<Index>& totals, double unit_bytes) const;
  void take(int network, const std::vector<Index>& totals, double unit_bytes);

  const Mesh& mesh_;
  std::vector<Routes> routes_;
  MeshLoad load_;
};

}  // namespace tilesim::exchange
