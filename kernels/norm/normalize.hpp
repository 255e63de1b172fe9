#pragma once

#include <string>

#include "kernels/norm/norm.hpp"

namespace tilesim::kernels {

/// What all normalisations that take their statistics from the input have in common.
struct NormSpec {
  std::string name;
  Dims axes;  ///< Of the statistics; in order, and not negative.
  double epsilon = 0;
  bool centered = true;  ///< Else the mean is taken to be 0.
  Index groups = 0;      ///< If not 0, the channels of a group also share their statistics.
  int channel_axis = 0;
  Grouping grouping = Grouping::Conventional;
};

/// Gamma and beta broadcast to x's shape, or are none. With groups, the statistics repeat for each channel.
Normalized normalize(Tensor x, Tensor gamma, Tensor beta, const NormSpec& spec);

/// A vector with one element for each of x's channels, reshaped so that it broadcasts to x. None stays none.
Tensor along_channels(Tensor vector, Tensor x, int channel_axis);

/// The tensor, or if it is none, `value` in no memory.
Tensor or_uniform(Tensor tensor, Graph& graph, const TensorType& type, double value);

}  // namespace tilesim::kernels
