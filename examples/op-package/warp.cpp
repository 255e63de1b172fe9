// Every case is listed, and the layout-and-placement pass picks one for each use.
#include "warp.hpp"

DEF_PACKAGE_OP_AND_COST_AND_FLAGS((warp<PlainFloat16Tensor_TCM, Tensor>), "Warp", kByGather,
                                  Flags::RESOURCE_HVX)
DEF_PACKAGE_OP_AND_COST_AND_FLAGS((warp<F16CroutonTensor_TCM, Tensor>), "Warp", kByGather,
                                  Flags::RESOURCE_HVX)
DEF_PACKAGE_OP_AND_COST_AND_FLAGS((warp<PlainFloat16Tensor, Tensor>), "Warp", kByLoads, Flags::RESOURCE_HVX)
DEF_PACKAGE_OP_AND_COST_AND_FLAGS((warp<PlainFloatTensor, Tensor>), "Warp", kByLoads, Flags::RESOURCE_HVX)
DEF_TENSOR_PROPERTIES(Op("Warp", "image", "flow"), Flat("flow"))
DEF_PACKAGE_OP_SHAPES("Warp", warp_shapes)
