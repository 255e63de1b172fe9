#pragma once

#include "frontends/import/node_call.hpp"
#include "graph/window.hpp"

// Ops on [batch, space..., channels], with one to three axes of space.
namespace tilesim::frontends {

/// One for each axis of space.
using Slides = std::vector<graph::Slide>;

/// Refuses lists that do not have one sensible number for each of x's axes of space.
Slides make_slides(Tensor x, const Dims& sizes, const Dims& strides, const Dims& dilations);
/// Refuses negative and absurd padding.
void set_padding(graph::Slide& slide, Index before, Index after);

/// The kernel is [space..., channels / groups, filters].
Tensor convolve(Tensor x, Tensor kernel, const Slides& slides, Index groups);
/// The transpose of the convolution that leads from `shape` to x.
Tensor convolve_transposed(Tensor x, Tensor kernel, const Slides& slides, Index groups, const Dims& shape);

enum class Pooling { Max, Average, AverageWithPadding };

Tensor pool(Tensor x, const Slides& slides, Pooling pooling);

/// x / (bias + alpha x the sum of squares over the channels from c - before to c + after) ^ beta.
Tensor local_response_norm(Tensor x, Index before, Index after, double bias, double alpha, double beta);

/// For [batch, height, width, channels]. With `blocks_first`, a block's position is the slower part of a
/// channel.
Tensor depth_to_space(Tensor x, Index block, bool blocks_first = true);
Tensor space_to_depth(Tensor x, Index block);

struct Resampling {
  enum class Coordinates {
    HalfPixel,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    ShiftedHalfPixel,
    SymmetricHalfPixel
  };
  enum class Method { RoundHalfDown, RoundHalfUp, Floor, Ceil, Linear, Cubic };
  Coordinates coordinates = Coordinates::HalfPixel;
  Method method = Method::Linear;
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;
  /// TensorFlow multiplies by a float32 ratio, and the rounding of that decides which element is nearest.
  bool as_tensorflow = false;
};

/// Resizes any one axis to `extent`, which is `scale` times the old one but for rounding.
Tensor resample(NodeCall& call, Tensor x, int axis, Index extent, double scale, const Resampling& how);

}  // namespace tilesim::frontends
