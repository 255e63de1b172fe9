#include "compiler/passes/sharding/split_sum.hpp"

#include "kernels/collectives/link_steps.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

constexpr Index kMostSumParts = 4;
/// The estimate is rough, so parts must save this share of the product and its sum. Assumed.
constexpr double kLeastSaving = 0.05;

/// The longest dimension of the result that no chip has only some of, and that the product can be cut along.
std::optional<int> dimension_to_split(const IterationSpace& space, const Dims& shape, Index parts,
                                      const Sharding& from, const Sharding& to, const Mesh& mesh) {
  std::optional<int> longest;
  for (int dimension = 0; dimension < shape.size(); ++dimension) {
    const int axis = space.outputs[0][dimension].axis;
    const auto has_window = [&](const OperandMap& input) {
      return std::ranges::any_of(input, [&](const IndexMap& map) { return map.axis == axis && map.window; });
    };
    const auto is_whole = [&](const Sharding& sharding) {
      return local_shape(shape, sharding, mesh)[dimension] == shape[dimension];
    };
    if (axis >= 0 && is_whole(from) && is_whole(to) &&
        shape[dimension] % (parts * space.axes[axis].grain) == 0 &&
        std::ranges::none_of(space.inputs, has_window) && (!longest || shape[dimension] > shape[*longest]))
      longest = dimension;
  }
  return longest;
}

/// Blocks of outer dimensions shrink with the part.
Sharding of_part(Sharding sharding, Index elements_from_dimension, Index parts) {
  for (Index& block : sharding) block /= block >= elements_from_dimension ? parts : 1;
  return sharding;
}

}  // namespace

SumSplitter::SumSplitter(const Mesh& mesh, const PlanOptions& plan, const tiles::Target& target)
    : mesh_(mesh), plan_(plan), target_(target), resharder_(mesh, plan.copies(), true) {}

Index SumSplitter::parts_worth_making(const Graph& graph, const Node& product, const TensorType& whole,
                                      const Sharding& from, const Sharding& to) const {
  const Types inputs = graph.types(product.inputs);
  const double far = target_.main.achieved_bandwidth() / target_.clock;
  const double multiplying =
      static_cast<double>(product.op->flops(inputs, graph.types(product.outputs))) /
      (2 * peak_macs_per_cycle(target_.tiles, inputs[0].dtype, plan_.partials) * target_.tiles.count);
  const double summing = reshard_cycles(whole, from, to, mesh_, far);
  const auto bytes = [&](TensorId id) { return static_cast<double>(graph.info(id).type.bytes()); };
  Index best = 1;
  double fewest = (1 - kLeastSaving) * (multiplying + summing);
  for (Index parts = 2; parts <= kMostSumParts; parts *= 2) {
    const auto count = static_cast<double>(parts);
    // Each part pays for a collective's start, may read an operand again, and passes through main memory.
    const double one_sum = summing / count + mesh_.setup_cycles() + mesh_.gathering(mesh_.all()).fixed_cycles;
    const double one_product = std::max(multiplying / count, bytes(product.inputs[1]) / far) +
                               2 * bytes(product.outputs[0]) / count / far;
    const double cycles = one_product + one_sum + (count - 1) * std::max(one_product, one_sum);
    if (cycles < fewest) std::tie(best, fewest) = std::pair(parts, cycles);
  }
  return best;
}

Tensor SumSplitter::split(Graph& graph, const Node& product, const Dims& shape, const Sharding& from,
                          const Sharding& to) {
  if (!plan_.overlap_collectives || !target_.links.engine || !kernels::uses_main_memory(target_, plan_))
    return {};
  const Types types = graph.types(product.inputs);
  const std::optional<IterationSpace> space = product.op->space(types);
  if (!space || !space->sums_plainly || types.size() < 2 || product.outputs.size() != 1) return {};
  const Index parts =
      parts_worth_making(graph, product, {graph.info(product.outputs[0]).type.dtype, shape}, from, to);
  const std::optional<int> dimension = dimension_to_split(*space, shape, parts, from, to, mesh_);
  if (parts == 1 || !dimension) return {};

  const int axis = space->outputs[0][*dimension].axis;
  const Index inner = shape.sub(*dimension, shape.size()).product();
  Part part{Box::whole(space->extents()), std::vector<tiles::LoopIndex>(space->axes.size())};
  part.box.extent[axis] /= parts;
  Tensors sums;
  for (Index number = 0; number < parts; ++number) {
    part.box.origin[axis] = number * part.box.extent[axis];
    Tensors inputs;
    for (std::size_t input = 0; input < types.size(); ++input) {
      inputs.push_back(
          kernels::slice(graph.tensor(product.inputs[input]),
                         IterationSpace::box_of(space->inputs[input], types[input].shape, part.box)));
    }
    const OpPtr own = product.op->part(types, part);
    sums.push_back(resharder_.reshard(graph.add(own ? own : product.op, inputs)[0],
                                      shape.with(*dimension, part.box.extent[axis]),
                                      of_part(from, inner, parts), of_part(to, inner, parts)));
  }
  return kernels::concat(sums, *dimension);
}

}  // namespace tilesim::compiler
