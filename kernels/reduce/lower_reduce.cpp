// Each tile reduces what it holds. Where tiles share a result, they exchange partials and reduce again.
#include <cmath>

#include "kernels/elementwise/alignment.hpp"
#include "kernels/reduce/codelet.hpp"

namespace tilesim::kernels {
namespace {

/// Each message costs exchange code at both ends. So several results with more partials than this are reduced
/// in a tree, whose tiles each take at least so many results; that also leaves few tiles to send the results
/// on. Assumed.
constexpr Index kMostPartialsAtOnce = 32;
constexpr Index kLeastResultsInTree = 64;
/// Whoever reads the results pays for a message from each tile that holds some. Assumed.
constexpr Index kLeastResultsOnTile = 16;
/// Few results are still shared out, or one tile would take all their partials.
constexpr Index kLeastTilesInTree = 4;

std::vector<Expr> first_operands(std::size_t count) {
  std::vector<Expr> operands;
  for (std::size_t i = 0; i < count; ++i) operands.push_back(Expr::operand(static_cast<int>(i)));
  return operands;
}

/// The same tiles, each with one element along the axes.
Mapping partials_mapping(Mapping mapping, const Dims& axes) {
  for (const Index axis : axes) {
    const memory::AxisCuts cuts = one_element_each(mapping.grid.cuts(axis));
    mapping.grid = mapping.grid.with_axis(axis, std::ssize(cuts), cuts);
  }
  return mapping;
}

/// Each tile takes all the partials of some results.
Grid single_level(const Dims& shape, const Dims& axes, const tiles::TileSpec& tile) {
  const Index count = shape.picked(axes).product();
  return memory::spread_evenly(shape, tile.count,
                               {vector_lanes(tile, DType::Float32), count * kLeastResultsOnTile, axes});
}

/// A level of the tree: each tile takes about `fan_in` partials of some results.
Grid tree_level(const Dims& shape, const Dims& axes, Index fan_in, const tiles::TileSpec& tile) {
  Dims group = shape;
  Index groups = 1;
  Index room = fan_in;
  for (int i = axes.size() - 1; i >= 0; --i) {
    const Index parts = ceil_div(shape[axes[i]], room);
    group[axes[i]] = ceil_div(shape[axes[i]], parts);
    room = std::max<Index>(1, room / group[axes[i]]);
    groups *= parts;
  }
  const Index results =
      std::clamp<Index>(reduced_shape(shape, axes).product() / kLeastTilesInTree, 1, kLeastResultsInTree);
  Grid grid = memory::spread_evenly(
      group, static_cast<int>(tile.count / groups),
      {vector_lanes(tile, DType::Float32), group.picked(axes).product() * results, axes});
  for (const Index axis : axes) {
    grid = grid.with_axis(axis, shape[axis],
                          memory::cut_evenly(shape[axis], ceil_div(shape[axis], group[axis]), grid.span()));
  }
  return grid;
}

class ReduceLowering {
 public:
  ReduceLowering(ProgramBuilder& builder, const std::string& name, const Values& inputs,
                 const FusedReduction& fused)
      : builder_(builder),
        name_(name),
        fused_(fused),
        combine_(combiner_of(fused.reduction)),
        shape_(common_shape(types_of(inputs))),
        terms_(fused.terms),
        operands_(select_operands(inputs, shape_, terms_)) {
    prepare_formulas();
  }

  Values lower() {
    const Dims result_shape = reduced_shape(shape_, fused_.axes);
    const memory::View result_view = memory::View::dense(result_shape).broadcast(shape_);
    const DType dtype = operands_.empty() ? partial_type() : operands_.front().dtype();
    const Frame frame = choose_frame(builder_, {dtype, shape_}, operands_, {result_view});
    const memory::View entered = *enter_view(frame, result_view);
    Dims axes;
    for (int axis = 0; axis < entered.rank(); ++axis) {
      if (entered.shape[axis] > 1 && entered.strides[axis] == 0) axes.push_back(axis);
    }
    Values results;
    for (const VariableId variable : reduce_in(frame, axes)) {
      const Value stored = builder_.reshape(builder_.value_of(variable), result_shape.picked(frame.order));
      results.push_back(stored.transposed(inverse_permutation(frame.order)));
    }
    return results;
  }

 private:
  DType partial_type() const {
    return is_float(fused_.results.front().dtype) ? DType::Float32 : fused_.results.front().dtype;
  }

  /// Folds a mean's division into the results, and takes out the axes along which every term is the same.
  void prepare_formulas() {
    const auto count = static_cast<double>(shape_.picked(fused_.axes).product());
    double repeats = 1;
    for (const Index axis : fused_.axes) {
      const auto is_same = [&](const Value& operand) { return operand.is_broadcast(axis); };
      if (!std::all_of(operands_.begin(), operands_.end(), is_same)) continue;
      repeats *= static_cast<double>(shape_[axis]);
      shape_[axis] = 1;
      for (Value& operand : operands_) operand = operand.sliced(axis, 0, 1);
    }
    std::vector<Expr> totals = first_operands(terms_.size());
    for (Expr& total : totals) {
      if (fused_.reduction == Reduction::Sum) total = total * repeats;
      if (fused_.reduction == Reduction::Product) total = call(Fn::Pow, total, repeats);
      if (fused_.reduction != Reduction::Mean) continue;
      total = is_float(partial_type()) ? total * (repeats / count) : total / (count / repeats);
    }
    for (const MapResult& result : fused_.results) results_.push_back(substitute(result.formula, totals));
  }

  std::vector<VariableId> reduce_in(const Frame& frame, const Dims& axes) {
    const Mapping local = partials_mapping(frame.mapping, axes);
    const std::vector<VariableId> sources = gather_in_frame(builder_, frame, operands_);
    if (local.shape().picked(axes).product() == 1) return finish(ReduceStage::Local, terms_, sources, local);

    const bool are_partials = terms_.size() == 1 && terms_[0].node().fn == Fn::Operand &&
                              builder_.variable(sources[0]).mapping == local;
    std::vector<VariableId> partials =
        are_partials ? sources : reduce_to_partials(ReduceStage::Local, terms_, sources, local);
    const std::vector<Expr> passed = first_operands(terms_.size());
    const Index count = local.shape().picked(axes).product();
    Mapping landing;
    if (count <= kMostPartialsAtOnce || count == local.shape().product()) {
      landing = builder_.lay(single_level(local.shape(), axes, builder_.target().tiles));
    } else {
      const tiles::TileSpec& tile = builder_.target().tiles;
      const Mapping first =
          builder_.lay(tree_level(local.shape(), axes, whole_cycles(std::sqrt(count)), tile));
      const Mapping fewer = partials_mapping(first, axes);
      partials = reduce_to_partials(ReduceStage::Partials, passed, land(partials, first), fewer);
      landing = builder_.lay(tree_level(fewer.shape(), axes, count, tile));
    }
    return finish(ReduceStage::Partials, passed, land(partials, landing), partials_mapping(landing, axes));
  }

  std::vector<VariableId> land(const std::vector<VariableId>& partials, const Mapping& landing) {
    std::vector<Need> needs;
    for (const VariableId partial : partials) needs.push_back({builder_.value_of(partial), landing});
    return builder_.gather(needs);
  }

  std::vector<VariableId> reduce_to_partials(ReduceStage stage, const std::vector<Expr>& terms,
                                             const std::vector<VariableId>& sources, const Mapping& mapping) {
    std::vector<VariableId> partials;
    for (std::size_t i = 0; i < terms.size(); ++i)
      partials.push_back(builder_.add_variable(name_ + "/partials", partial_type(), mapping));
    builder_.compute(reduce_codelet(name_, stage, combine_, terms, first_operands(terms.size())), sources,
                     partials);
    return partials;
  }

  std::vector<VariableId> finish(ReduceStage stage, const std::vector<Expr>& terms,
                                 const std::vector<VariableId>& sources, const Mapping& mapping) {
    std::vector<VariableId> outputs;
    for (const MapResult& result : fused_.results) {
      outputs.push_back(builder_.add_variable(name_, result.dtype, mapping, Category::Activations));
    }
    builder_.compute(reduce_codelet(name_, stage, combine_, terms, results_), sources, outputs);
    return outputs;
  }

  ProgramBuilder& builder_;
  const std::string& name_;
  const FusedReduction& fused_;
  Fn combine_;
  Dims shape_;
  std::vector<Expr> terms_;
  Values operands_;
  std::vector<Expr> results_;
};

}  // namespace

memory::AxisCuts one_element_each(memory::AxisCuts cuts) {
  for (Index i = 0; i < std::ssize(cuts); ++i) cuts[i] = {i, i + 1, cuts[i].tile};
  return cuts;
}

Values lower_reduce(ProgramBuilder& builder, const std::string& name, const Values& inputs,
                    const FusedReduction& fused) {
  return ReduceLowering(builder, name, inputs, fused).lower();
}

}  // namespace tilesim::kernels
