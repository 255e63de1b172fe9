#pragma once

#include <string>
#include <vector>

#include "exchange/link_spec.hpp"

namespace tilesim::exchange {

/// Links, in the order in which a message crosses them.
using Route = std::vector<int>;

/// Chips on a grid, numbered with the first axis running fastest. Every kind of topology is such a grid.
class Topology {
 public:
  static constexpr int kNoChip = -1;

  struct Axis {
    int extent = 1;
    bool wraps = false;
    Wire wire;
    int stride = 1;
  };

  /// Refuses a number of chips that the links cannot join.
  Topology(const LinkSpec& spec, int chips);

  /// None has extent 1.
  const std::vector<Axis>& axes() const { return axes_; }
  int coordinate(int chip, int axis) const { return chip / axes_[axis].stride % axes_[axis].extent; }
  /// "torus 4x4".
  const std::string& name() const { return name_; }

  /// A link is one direction. Each chip has two numbers for each axis; at an open end, one leads to kNoChip.
  int links() const { return places_ * links_per_chip(); }
  int source(int link) const { return link / links_per_chip(); }
  int destination(int link) const;
  const Wire& wire(int link) const { return axes_[link % links_per_chip() / 2].wire; }

  /// The shortest way, axis by axis. Where both ways round are as short, there are two, which share the
  /// bytes.
  std::vector<Route> routes(int from, int to) const;

 private:
  int links_per_chip() const { return 2 * static_cast<int>(axes_.size()); }
  void add_axis(int extent, bool wraps, const Wire& wire);
  void add_rack(const LinkSpec& spec, int chips);
  Route route(int from, int to, bool ties_go_up) const;

  std::vector<Axis> axes_;
  int places_ = 1;
  std::string name_;
};

}  // namespace tilesim::exchange
