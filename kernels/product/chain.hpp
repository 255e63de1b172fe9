#pragma once

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/lower_product.hpp"
#include "kernels/softmax/running.hpp"

// For an op whose block is several batched products with vector work between them, such as attention's.
namespace tilesim::kernels {

/// Products of [groups, rows, depth] by [groups, depth, columns], all with the same groups and rows.
struct ProductChain {
  struct Link {
    Index depth = 1;
    Index columns = 1;
    DType w_type = DType::Float32;
    bool reads_scores = false;  ///< Its x is made from the first product's result.
  };
  Index groups = 1;
  Index rows = 1;
  DType x_type = DType::Float32;
  std::vector<Link> links;
  /// For each element of the first product's result: what lives between the products, and the vector work.
  Bytes score_bytes = 0;
  double score_slots = 0;
};

/// Either every row stays on one tile through the whole chain, or each product is split as suits it alone.
std::vector<Variant> plan_chain(const ProductChain& chain, const Planning& planning);

/// The operands of a formula after its operand 0.
class FurtherOperands {
 public:
  Expr operator()(Value value) {
    values_.push_back(std::move(value));
    return Expr::operand(static_cast<int>(values_.size()));
  }
  const Values& values() const { return values_; }

 private:
  Values values_;
};

/// Lowers one of plan_chain()'s variants. Every product starts on the same tile, so that results stay where
/// the next product wants them, and the blocks of a loop leave their sums in the same place.
class ChainLowering {
 public:
  explicit ChainLowering(const Lowering& lowering);

  /// `formula` of the sums, which are operand 0, and of operands that broadcast to them.
  Value product(int link, const Value& x, const Value& w, DType dtype, const Expr& formula = Expr::operand(0),
                const FurtherOperands& operands = {});
  /// The softmax's weights times w, added to the sum that earlier blocks handed on. That is float32; the last
  /// block gives the weighted mean, in the weights' type.
  Value weighted_sum(int link, const RunningSoftmax& softmax, const Value& w, const Value* earlier);
  /// The type in which that product sums.
  DType partials(int link) const { return plans_[link].method.mode.partials; }

 private:
  ProgramBuilder& builder_;
  const std::vector<ProductPlan>& plans_;
  int first_tile_;
};

}  // namespace tilesim::kernels
