#pragma once

#include "graph/layer.hpp"

namespace tilesim::kernels {

/// A `traffic` layer that lists its flows between routers.
graph::Tensors build_flows(const graph::LayerCall& layer);

}  // namespace tilesim::kernels
