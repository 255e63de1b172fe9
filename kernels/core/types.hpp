#pragma once

#include "memory/host_tensor.hpp"
#include "traces/event.hpp"

namespace tilesim::kernels {

using memory::DType;
using memory::HostTensor;
using memory::TensorType;
using traces::Phase;

}  // namespace tilesim::kernels
