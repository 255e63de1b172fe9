#pragma once

#include <array>
#include <vector>

#include "graph/plan_options.hpp"
#include "kernels/collectives/collectives.hpp"
#include "tiles/target.hpp"

namespace tilesim::compiler {

/// One way in which the chips of a stage share its work. Copy c of the program takes part c / stride % parts.
struct MeshAxis {
  enum class Kind { Expert, Context, Tensor };
  Kind kind = Kind::Tensor;
  int parts = 1;
  int stride = 1;
};

/// Experts, context, and up to two for tensors.
inline constexpr int kMostMeshAxes = 4;

/// Bit m stands for mesh axis m.
using AxisSet = unsigned;

inline bool has_axis(AxisSet set, int axis) { return (set >> axis & 1U) != 0; }

/// The chips of one stage of one replica, as a grid. The last axis runs fastest.
class Mesh {
 public:
  /// What a collective costs, for the larger of one member's input and result.
  struct Rate {
    double fixed_cycles = 0;
    double cycles_per_byte = 0;

    double cycles(double bytes) const { return fixed_cycles + cycles_per_byte * bytes; }
  };

  /// The plan's `tensor_parallel` chips lie along two axes, of which the first has `tensor_rows`.
  Mesh(const PlanOptions& plan, const tiles::Target& target, int tensor_rows);

  int size() const { return static_cast<int>(axes_.size()); }
  const MeshAxis& operator[](int axis) const { return axes_[axis]; }
  int chips(AxisSet set) const;
  AxisSet all() const { return (1U << axes_.size()) - 1; }

  /// Of an all-gather or a reduce-scatter along those axes.
  const Rate& gathering(AxisSet set) const { return gathering_[set]; }
  const Rate& swapping(AxisSet set) const { return swapping_[set]; }
  /// That of starting any collective.
  double setup_cycles() const { return setup_cycles_; }

  /// Groups of the first `copies` that differ only along those axes.
  exchange::Groups groups(AxisSet set, int copies) const;

 private:
  std::vector<MeshAxis> axes_;
  std::array<Rate, 1U << kMostMeshAxes> gathering_{};
  std::array<Rate, 1U << kMostMeshAxes> swapping_{};
  double setup_cycles_;
};

}  // namespace tilesim::compiler
