#pragma once

#include "memory/host_tensor.hpp"
#include "traces/event.hpp"

namespace tilesim::graph {

using memory::DType;
using memory::HostTensor;
using memory::TensorType;
using traces::Phase;

}  // namespace tilesim::graph

// Ops are written in the graph's terms, and passes and front ends in the ops'.
namespace tilesim::kernels {
using namespace graph;
}
namespace tilesim::compiler {
using namespace kernels;
}
namespace tilesim::frontends {
using namespace kernels;
}
