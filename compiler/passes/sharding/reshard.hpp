#pragma once

#include <map>

#include "compiler/passes/sharding/mesh.hpp"

// How a tensor lies on a mesh, and the collectives that take it from one such way to another.
namespace tilesim::compiler {

/// For each mesh axis, kWhole, kSummand or a block size: the tensor's elements, in row-major order, are dealt
/// to the axis's parts in blocks of so many. A reshape therefore keeps a sharding.
using Sharding = std::array<Index, kMostMeshAxes>;

inline constexpr Index kWhole = 0;
/// The tensor is the sum of what the parts hold.
inline constexpr Index kSummand = -1;

/// The axis of the shape that such blocks cut evenly, if there is one.
std::optional<int> axis_dealt(const Dims& shape, Index block, int parts);

/// Whether two mesh axes can deal one tensor: a round of one must fit evenly in a block of the other.
inline bool nest(Index block, int parts, Index other_block, int other_parts) {
  return block % (other_block * other_parts) == 0 || other_block % (block * parts) == 0;
}

Dims local_shape(const Dims& shape, const Sharding& sharding, const Mesh& mesh);
/// Into how many different parts the sharding cuts a tensor.
int parts_of(const Sharding& sharding, const Mesh& mesh);
bool has_summands(const Sharding& sharding);
Sharding summed(Sharding sharding);
std::vector<Division> divisions_of(const Sharding& sharding, const Mesh& mesh);

/// An estimate, on chips that copy at `bytes_per_cycle`.
double reshard_cycles(const TensorType& whole, const Sharding& from, const Sharding& to, const Mesh& mesh,
                      double bytes_per_cycle);

/// Adds collectives over the axes of a mesh.
class Resharder {
 public:
  Resharder(const Mesh& mesh, int copies, bool in_background = false)
      : mesh_(mesh), copies_(copies), in_background_(in_background) {}

  /// x is one chip's part of a tensor of that shape. Where `to` has a summand, `from` has too.
  Tensor reshard(Tensor x, const Dims& shape, const Sharding& from, const Sharding& to);
  const kernels::Collective& along(AxisSet set);

 private:
  const Mesh& mesh_;
  int copies_;
  bool in_background_;
  std::map<AxisSet, kernels::Collective> collectives_;
};

}  // namespace tilesim::compiler
