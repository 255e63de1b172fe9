#pragma once

#include "frontends/import/images.hpp"

namespace tilesim::frontends {

bool has_channels_first_format(NodeCall& layer);

/// From the layer's window, strides, dilation and padding, for x with its channels last.
Slides keras_slides(NodeCall& layer, Tensor x, const std::string& size_key);

}  // namespace tilesim::frontends
