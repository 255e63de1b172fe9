#include "compiler/passes/sharding/site.hpp"

#include "kernels/reduce/reduce.hpp"

namespace tilesim::compiler {
namespace {

bool adds_equal_shapes(const Op& op, const Types& operands) {
  const kernels::MapResults* results = kernels::map_results(op);
  if (results == nullptr || results->size() != 1 || op.has_side_effects() || operands.size() != 3 ||
      operands[0] != operands[2] || operands[1] != operands[2])
    return false;
  const kernels::Expr sum = kernels::Expr::operand(0) + kernels::Expr::operand(1);
  return Fingerprint().add(results->front().formula).bytes() == Fingerprint().add(sum).bytes();
}

tiles::LoopIndex::Term part_number(const MeshAxis& axis, Index scale) {
  return {-1, [axis](int copy, Index) { return copy / axis.stride % axis.parts; }, scale, axis.stride};
}

}  // namespace

Site::Site(OpPtr op, Types operands, int inputs)
    : op_(std::move(op)), operands_(std::move(operands)), inputs_(inputs) {
  if (std::ranges::any_of(operands_, [](const TensorType& type) { return type.shape.product() == 0; }))
    return;
  is_flat_ = op_ == nullptr || op_->name() == "reshape";
  if (is_flat_) {
    takes_summands_ = op_ != nullptr;
    space_.axes = {{operands_[0].shape.product()}};
    freedoms_ = {Freedom::Any};
    return;
  }
  space_ = op_->space(input_types()).value_or(IterationSpace{});
  takes_summands_ =
      op_->name() == "transpose" || op_->name() == "slice" || adds_equal_shapes(*op_, operands_);
  is_product_ = space_.has_large_temporaries || space_.sums_plainly;
  for (int axis = 0; axis < std::ssize(space_.axes); ++axis) freedoms_.push_back(freedom_of(axis));
}

const OperandMap& Site::map_of(int operand) const {
  return operand < inputs_ ? space_.inputs[operand] : space_.outputs[operand - inputs_];
}

Part Site::whole_part() const {
  return {Box::whole(space_.extents()), std::vector<tiles::LoopIndex>(space_.axes.size()), Coverage::Some};
}

std::string Site::fingerprint(const Part& part) const {
  const OpPtr own = op_->part(input_types(), part);
  return fingerprint_of(own ? *own : *op_, {});
}

Site::Freedom Site::freedom_of(int axis) const {
  const IterationAxis& loop = space_.axes[axis];
  const bool can_join = loop.kind == IterationAxis::Kind::Parallel || space_.sums_plainly ||
                        kernels::fused_reduction(*op_) != nullptr;
  if (!can_join || loop.grain >= loop.extent) return Freedom::None;
  for (const OperandMap& input : space_.inputs) {
    if (std::ranges::any_of(input, [&](const IndexMap& map) { return map.axis == axis && map.window; }))
      return Freedom::Runs;
  }
  Part moving = whole_part();
  moving.origin[axis].terms = {part_number({}, 1)};
  return fingerprint(moving) == fingerprint(whole_part()) ? Freedom::Any : Freedom::Runs;
}

bool Site::windows_are_disjoint(int axis, int parts) const {
  const auto [known, is_new] = disjoint_.try_emplace({axis, parts}, true);
  if (!is_new) return known->second;
  Part part = whole_part();
  const Index extent = part.box.extent[axis] /= parts;
  bool has_windows = false;
  for (int input = 0; input < inputs_; ++input) {
    for (int dimension = 0; dimension < operands_[input].shape.size(); ++dimension) {
      const IndexMap& map = space_.inputs[input][dimension];
      if (map.axis != axis || !map.window) continue;
      has_windows = true;
      const Index size = operands_[input].shape[dimension];
      for (Index at = 0; at < parts; ++at) {
        if (size % parts != 0 ||
            map.window({at * extent, extent}) != Interval{at * size / parts, size / parts})
          return known->second = false;
      }
    }
  }
  if (!has_windows) return true;
  // Padding would make the outer parts different ops.
  const std::string first = fingerprint(part);
  part.box.origin[axis] = (parts - 1) * extent;
  return known->second = fingerprint(part) == first;
}

bool Site::reduces_across(const SiteCut& cut) const {
  return cut.axis >= 0 && space_.axes[cut.axis].kind == IterationAxis::Kind::Reduction &&
         !space_.sums_plainly;
}

bool Site::is_uneven(const SiteCut& cut) const {
  return cut.axis >= 0 && space_.coverage && freedoms_[cut.axis] == Freedom::Runs;
}

std::vector<SiteCut> Site::choices(const SiteCuts& cuts, int mesh_axis, const Mesh& mesh) const {
  std::vector<SiteCut> found;
  const auto add = [&](int axis, Index extent) {
    for (int other = 0; other < mesh.size(); ++other) {
      if (other != mesh_axis && cuts[other].axis == axis && cuts[other].block * mesh[other].parts == extent) {
        extent = cuts[other].block;
        other = -1;
      }
    }
    if (extent % mesh[mesh_axis].parts == 0) found.push_back({axis, extent / mesh[mesh_axis].parts});
  };
  if (is_flat_) {
    const Dims& shape = operands_.back().shape;
    for (int axis = 0; axis < shape.size(); ++axis) add(0, shape.sub(axis, shape.size()).product());
  } else {
    for (int axis = 0; axis < std::ssize(space_.axes); ++axis) add(axis, space_.axes[axis].extent);
  }
  found.emplace_back();
  if (takes_summands_) found.push_back({SiteCut::kSummands});
  return found;
}

bool Site::allows(const SiteCuts& cuts, const Mesh& mesh) const {
  for (int own = 0; own < mesh.size(); ++own) {
    const auto [axis, block] = cuts[own];
    if (axis < 0) continue;
    const int parts = mesh[own].parts;
    const IterationAxis& loop = space_.axes[axis];
    if (freedoms_[axis] == Freedom::None || block % loop.grain != 0 || loop.extent % (block * parts) != 0)
      return false;
    int outer_parts = parts;
    for (int other = 0; other < mesh.size(); ++other) {
      if (other == own || cuts[other].axis != axis) continue;
      if (!nest(block, parts, cuts[other].block, mesh[other].parts)) return false;
      if (cuts[other].block > block) outer_parts *= mesh[other].parts;
    }
    if (freedoms_[axis] == Freedom::Runs &&
        (block * outer_parts != loop.extent || !windows_are_disjoint(axis, outer_parts)))
      return false;
    if (is_flat_ && !(axis_dealt(operands_.front().shape, block, parts) &&
                      axis_dealt(operands_.back().shape, block, parts)))
      return false;
  }
  return true;
}

Index Site::sharding_of(int operand, const SiteCut& cut) const {
  if (cut.axis < 0) return cut.axis == SiteCut::kNone ? kWhole : kSummand;
  if (is_flat_) return cut.block;
  const Dims& shape = operands_[operand].shape;
  const OperandMap& maps = map_of(operand);
  Index stride = 1;
  for (int dimension = shape.size() - 1; dimension >= 0; stride *= shape[dimension--]) {
    if (maps[dimension].axis != cut.axis) continue;
    const Index extent = space_.axes[cut.axis].extent;
    return stride * (maps[dimension].window ? shape[dimension] / (extent / cut.block) : cut.block);
  }
  return operand >= inputs_ && space_.sums_plainly ? kSummand : kWhole;
}

Sharding Site::sharding_of(int operand, const SiteCuts& cuts) const {
  Sharding sharding{};
  for (int axis = 0; axis < kMostMeshAxes; ++axis) sharding[axis] = sharding_of(operand, cuts[axis]);
  return sharding;
}

std::optional<SiteCut> Site::cut_for(int operand, Index sharding, int parts) const {
  if (sharding == kWhole) return SiteCut{};
  if (sharding == kSummand)
    return takes_summands_ ? std::optional(SiteCut{SiteCut::kSummands}) : std::nullopt;
  if (space_.axes.empty()) return std::nullopt;
  if (is_flat_) return SiteCut{0, sharding};
  const Dims& shape = operands_[operand].shape;
  const std::optional<int> dimension = axis_dealt(shape, sharding, parts);
  if (!dimension || map_of(operand)[*dimension].axis < 0) return std::nullopt;
  const int axis = map_of(operand)[*dimension].axis;
  const Index blocks = shape.sub(*dimension, shape.size()).product() / sharding;
  if (space_.axes[axis].extent % blocks != 0) return std::nullopt;
  return SiteCut{axis, space_.axes[axis].extent / blocks};
}

OpPtr Site::part(const OpPtr& op, const SiteCuts& cuts, const Mesh& mesh) const {
  if (std::ranges::all_of(cuts, [](const SiteCut& cut) { return cut.axis < 0; })) return op;
  Part part = whole_part();
  for (int own = 0; own < mesh.size(); ++own) {
    const auto [axis, block] = cuts[own];
    if (axis < 0) continue;
    part.box.extent[axis] /= mesh[own].parts;
    if (freedoms_[axis] == Freedom::Runs) part.origin[axis].terms.push_back(part_number(mesh[own], block));
  }
  const OpPtr own = op->part(input_types(), part);
  return own ? own : op;
}

}  // namespace tilesim::compiler
