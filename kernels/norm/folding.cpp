// A batch norm with fixed statistics needs its scale and shift worked out only once. What is left is one
// multiply-add for each element, which a product before it takes into its epilogue.
#include "graph/rule.hpp"

namespace tilesim::kernels {
namespace {

bool has_fixed_statistics(const Match& match) {
  return std::ranges::all_of(match.graph().tensors(match.root().inputs),
                             [&](Tensor input) { return match.is_steady(input); });
}

DEF_OPT(fold_batch_norm, Fuse, kEarly, op_named("batch_norm_scale", {}, Pattern::Operands::Unchecked),
        has_fixed_statistics, [](const Match& match) {
          return match.precompute({"folded_scale", "folded_shift"});
        });

}  // namespace
}  // namespace tilesim::kernels
