#pragma once

#include <memory>
#include <optional>

#include "exchange/topology.hpp"

// Who sends to whom in each round of a reduce-scatter or an all-gather, and which schedule is fastest.
namespace tilesim::exchange {

/// Rows of equal length that hold each replica once.
using Groups = std::vector<std::vector<int>>;

/// The chips of one pipeline stage.
struct Pod {
  Topology topology;
  int replicas = 1;
  ChipOrder order;
  int stage = 0;
  Cycles round_cycles = 0;  ///< What a round costs beyond its time on the links.
  double clock = 1;

  int chip(int replica) const { return order.chip(replica, stage); }
};

/// Rings of equal size that hold each replica once. Each member of a ring owns one block of the tensor.
class Rings {
 public:
  /// Member j of a group owns block j. `order` has the same rows, in the order in which they pass blocks on.
  Rings(const Groups& groups, Groups order);

  int size() const { return static_cast<int>(order_.front().size()); }
  /// The member so many places after the replica in its ring; before it, if negative.
  int member(int replica, Index places) const;
  int block_of(int replica) const { return seats_[replica].block; }

 private:
  struct Seat {
    int ring = 0;
    int place = 0;
    int block = 0;
  };
  Groups order_;
  std::vector<Seat> seats_;
};

using RingsPtr = std::shared_ptr<const Rings>;

/// An equal share of every block, which goes round the rings on its own.
struct Lane {
  std::vector<int> levels;  ///< In the order in which a reduce-scatter takes them.
  int direction = 1;
};

/// Lanes whose rings have one size, and which so take their rounds together.
struct Convoy {
  std::vector<int> lanes;
  Index first_round = 0;
  Index pace =
      1;  ///< Rounds in one turn. Larger rings have smaller blocks, and pass more of them in that time.
};

/// Turns in which the same lanes are under way. Each is at its level number `phase`.
struct Stint {
  int phase = 0;
  Index turns = 0;
  std::vector<Convoy> convoys;
};

enum class Algorithm { Ring, PerAxis, Direct };

struct Schedule {
  Algorithm algorithm = Algorithm::Ring;
  /// A member's number in its group has one digit for each level, the first being the highest.
  std::vector<RingsPtr> levels;
  std::vector<Lane> lanes;  ///< None if direct: every block goes straight to its owner, in one round.
  Index rounds = 1;
  double busiest_link_bytes = 0;
  double cycles = 0;  ///< An estimate, for choosing.

  /// In the order of the phases.
  std::vector<Stint> stints() const;
};

/// For a tensor of `bytes` on each member: the fastest schedule of that algorithm, or of any. Refuses an
/// algorithm that cannot serve these groups.
Schedule plan_schedule(const Pod& pod, const Groups& groups, Bytes bytes, std::optional<Algorithm> algorithm);

/// The most messages that any one link carries when each pair's first replica sends one to its second.
double busiest_link_messages(const Pod& pod, const std::vector<std::pair<int, int>>& pairs);

}  // namespace tilesim::exchange
