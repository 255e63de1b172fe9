#include "compiler/passes/sharding/reshard.hpp"

#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

enum class Move { Keep, ReduceScatter, AllReduce, AllToAll, AllGather };

/// Calls visit(move, its axes, the sharding before, the sharding after). Moves that shrink the tensor come
/// first, and the axes that make the same move make it together.
template <typename Visit>
void for_each_move(Sharding now, const Sharding& to, const Mesh& mesh, Visit visit) {
  const auto has_room_for = [&](int axis) {
    for (int other = 0; other < mesh.size(); ++other) {
      if (now[other] > 0 && !nest(to[axis], mesh[axis].parts, now[other], mesh[other].parts)) return false;
    }
    return true;
  };
  for (const Move move :
       {Move::Keep, Move::ReduceScatter, Move::AllReduce, Move::AllToAll, Move::AllGather, Move::Keep}) {
    AxisSet set = 0;
    Sharding next = now;
    for (int axis = 0; axis < mesh.size(); ++axis) {
      if (now[axis] == to[axis]) continue;
      const bool sums = move == Move::ReduceScatter || move == Move::AllReduce;
      const bool cuts = move != Move::AllReduce && move != Move::AllGather;
      const bool starts_so = move == Move::Keep ? now[axis] == kWhole : sums == (now[axis] == kSummand);
      if (!starts_so || (move != Move::Keep && now[axis] == kWhole)) continue;
      if (cuts && (to[axis] <= 0 || !has_room_for(axis))) continue;
      set |= 1U << axis;
      next[axis] = cuts ? to[axis] : kWhole;
    }
    if (set != 0) visit(move, set, std::exchange(now, next), next);
  }
}

/// A chip's elements as a shape that has an axis for each of some mesh axes.
struct Exposure {
  /// The chip holds `elements` under `held`. `dealt` has the blocks of the axes in `set`.
  Exposure(Index elements, const Sharding& held, const Sharding& dealt, AxisSet set, const Mesh& mesh) {
    std::map<Index, int, std::greater<>> by_block;
    for (int axis = 0; axis < mesh.size(); ++axis) {
      if (!has_axis(set, axis)) continue;
      Index block = dealt[axis];
      for (int other = 0; other < mesh.size(); ++other) {
        if (held[other] > 0 && held[other] < dealt[axis]) block /= mesh[other].parts;
      }
      by_block[block] = axis;
    }
    std::map<int, Index> places;
    Dims others;
    const auto add_other = [&](Index extent) {
      if (extent == 1) return;
      others.push_back(shape.size());
      shape.push_back(extent);
    };
    for (const auto& [block, axis] : by_block) {
      add_other(std::exchange(elements, block) / block / mesh[axis].parts);
      places[axis] = shape.size();
      shape.push_back(mesh[axis].parts);
    }
    add_other(elements);
    for (const auto& place : places) order.push_back(place.second);
    order = order.joined(others);
  }

  Dims shape;
  Dims order;  ///< Puts the mesh axes first.
};

}  // namespace

std::optional<int> axis_dealt(const Dims& shape, Index block, int parts) {
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; stride *= shape[axis--]) {
    if (block % stride == 0 && stride * shape[axis] % (block * parts) == 0) return axis;
  }
  return std::nullopt;
}

Dims local_shape(const Dims& shape, const Sharding& sharding, const Mesh& mesh) {
  Dims local = shape;
  for (int axis = 0; axis < mesh.size(); ++axis) {
    if (sharding[axis] > 0)
      local[axis_dealt(shape, sharding[axis], mesh[axis].parts).value()] /= mesh[axis].parts;
  }
  return local;
}

int parts_of(const Sharding& sharding, const Mesh& mesh) {
  int parts = 1;
  for (int axis = 0; axis < mesh.size(); ++axis) parts *= sharding[axis] > 0 ? mesh[axis].parts : 1;
  return parts;
}

bool has_summands(const Sharding& sharding) { return std::ranges::count(sharding, kSummand) > 0; }

Sharding summed(Sharding sharding) {
  std::ranges::replace(sharding, kSummand, kWhole);
  return sharding;
}

std::vector<Division> divisions_of(const Sharding& sharding, const Mesh& mesh) {
  std::vector<Division> divisions;
  for (int axis = 0; axis < mesh.size(); ++axis) {
    if (sharding[axis] > 0) divisions.push_back({sharding[axis], mesh[axis].parts, mesh[axis].stride});
  }
  std::ranges::sort(divisions, std::greater(), &Division::block);
  return divisions;
}

double reshard_cycles(const TensorType& whole, const Sharding& from, const Sharding& to, const Mesh& mesh,
                      double bytes_per_cycle) {
  const auto bytes = static_cast<double>(whole.bytes());
  // Links move whole rows, so a chip's blocks are copied together unless they make one run.
  const auto is_scattered = [&](const Sharding& sharding, AxisSet set) {
    for (int axis = 0; axis < mesh.size(); ++axis) {
      if (has_axis(set, axis) && sharding[axis] > 0 &&
          sharding[axis] * parts_of(sharding, mesh) < whole.shape.product())
        return true;
    }
    return false;
  };
  double cycles = 0;
  for_each_move(from, to, mesh, [&](Move move, AxisSet set, const Sharding& before, const Sharding& after) {
    const double larger = bytes / std::min(parts_of(before, mesh), parts_of(after, mesh));
    if (move == Move::Keep) {
      cycles += 2 * bytes / parts_of(after, mesh) / bytes_per_cycle;
      return;
    }
    const Mesh::Rate& rate = move == Move::AllToAll ? mesh.swapping(set) : mesh.gathering(set);
    cycles += mesh.setup_cycles() + (move == Move::AllReduce ? 2 : 1) * rate.cycles(larger);
    for (const Sharding* side : {&before, &after})
      cycles += is_scattered(*side, set) ? 2 * larger / bytes_per_cycle : 0;
  });
  return cycles;
}

const kernels::Collective& Resharder::along(AxisSet set) {
  const auto [entry, is_new] = collectives_.try_emplace(set);
  if (is_new) entry->second = kernels::among(mesh_.groups(set, copies_));
  entry->second.in_background = in_background_;
  return entry->second;
}

Tensor Resharder::reshard(Tensor x, const Dims& shape, const Sharding& from, const Sharding& to) {
  using kernels::reshape;
  using kernels::transpose;
  for_each_move(from, to, mesh_, [&](Move move, AxisSet set, const Sharding& before, const Sharding& after) {
    const Index members = mesh_.chips(set);
    if (move == Move::AllReduce) {
      x = all_reduce(x, along(set));
      return;
    }
    if (move != Move::AllGather) {
      const Exposure cut(x.shape().product(), before, after, set, mesh_);
      x = transpose(reshape(x, cut.shape), cut.order);
    }
    if (move == Move::Keep) {
      for (int axis = 0; axis < mesh_.size(); ++axis) {
        if (has_axis(set, axis)) x = kernels::own_row(x, mesh_[axis].stride);
      }
      return;
    }
    x = reshape(x, {move == Move::AllGather ? 1 : members, -1});
    if (move == Move::ReduceScatter) {
      x = reduce_scatter(x, 0, along(set));
      return;
    }
    x = move == Move::AllGather ? all_gather(x, 0, along(set)) : all_to_all(x, 0, 0, members, along(set));
    const Exposure joined(x.shape().product(), after, before, set, mesh_);
    x = transpose(reshape(x, joined.shape.picked(joined.order)), inverse_permutation(joined.order));
  });
  return reshape(x, local_shape(shape, to, mesh_));
}

}  // namespace tilesim::compiler
