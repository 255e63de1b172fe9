// Only the fastest case is listed, so an image that is too large for the TCM has nowhere to go.
#include "../warp.hpp"

DEF_PACKAGE_OP_AND_COST_AND_FLAGS((warp<PlainFloat16Tensor_TCM, Tensor>), "Warp", kByGather,
                                  Flags::RESOURCE_HVX)
DEF_TENSOR_PROPERTIES(Op("Warp", "image", "flow"), Flat("flow"))
DEF_PACKAGE_OP_SHAPES("Warp", warp_shapes)
