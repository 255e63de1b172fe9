#include "kernels/elementwise/positions.hpp"

#include "graph/program_builder.hpp"
#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {

OpPtr counting_from(const tiles::LoopIndex& first, Index count) {
  Graph scratch;
  iota(scratch, count);
  return scratch.nodes().back().op->part({}, {Box::whole({count}), {first}});
}

Value lower_positions(const Lowering& lowering, const tiles::LoopIndex& first, const Dims& shape) {
  const OpPtr counter = counting_from(first, shape.product());
  return lowering.builder.reshape(
      counter->lower({lowering.builder, lowering.options, {}, counter->infer({})})[0], shape);
}

}  // namespace tilesim::kernels
