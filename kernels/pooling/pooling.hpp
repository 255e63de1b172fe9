#pragma once

#include "graph/graph.hpp"
#include "graph/window.hpp"

namespace tilesim::kernels {

/// x is [batch, height, width, channels]. The gradient goes to the first largest element of each window.
Tensor max_pool2d(Tensor x, const Window& window);

/// Divides by the taps that lie in the image, or with `count_padding` by all of them.
Tensor avg_pool2d(Tensor x, const Window& window, bool count_padding = false);

}  // namespace tilesim::kernels
