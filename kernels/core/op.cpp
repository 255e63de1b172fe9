#include "kernels/core/op.hpp"

#include "kernels/core/value.hpp"

namespace tilesim::kernels {

Tensors Op::gradient(const Backward& /*backward*/) const {
  refuse("the path to the loss leads through '{}', which has no gradient", name());
}

Values Op::lower(const Lowering& /*lowering*/) const {
  throw_internal_error("every op is decomposed or lowered");
}

}  // namespace tilesim::kernels
