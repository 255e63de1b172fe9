#pragma once

#include "graph/graph.hpp"

// In all of these, gamma and beta may be none, for 1 and 0. Variances are biased.
namespace tilesim::kernels {

/// The statistics are float32, have x's rank and take no gradient.
struct Normalized {
  Tensor y;
  Tensor mean;
  Tensor inverse_deviation;
  Tensor variance;
};

/// (x - mean) / sqrt(variance + epsilon) x gamma + beta, with the statistics taken over `axes`. Gamma and
/// beta broadcast to x's shape as in NumPy.
Normalized layer_norm(Tensor x, Tensor gamma, Tensor beta, const Dims& axes, double epsilon);
/// x / sqrt(mean(x^2) + epsilon) x gamma.
Tensor rms_norm(Tensor x, Tensor gamma, const Dims& axes, double epsilon);

/// Channel c is in group c / (channels / groups), or if strided in group c mod groups.
enum class Grouping { Conventional, Strided };

// From here on, gamma, beta and the moving statistics are vectors with one element for each channel.

Tensor group_norm(Tensor x, Tensor gamma, Tensor beta, Index groups, double epsilon, Index channel_axis = -1,
                  Grouping grouping = Grouping::Conventional);
Tensor instance_norm(Tensor x, Tensor gamma, Tensor beta, double epsilon, Index channel_axis = -1);

/// With the statistics of this batch.
Normalized batch_norm_training(Tensor x, Tensor gamma, Tensor beta, double epsilon, Index channel_axis = -1);
/// In place: moving = moving x momentum + statistic x (1 - momentum).
Tensors update_moving_statistics(Tensor moving_mean, Tensor moving_variance, const Normalized& batch,
                                 double momentum);

/// With given statistics: a scale and a shift for each channel.
Tensor batch_norm_inference(Tensor x, Tensor gamma, Tensor beta, Tensor mean, Tensor variance, double epsilon,
                            Index channel_axis = -1);

struct BatchNormSpec {
  double epsilon = 0;
  int channel_axis = 0;  ///< Not negative.
};

/// Of a node that batch_norm_inference() added, whose inputs are x, gamma, beta, mean and variance; else
/// null.
const BatchNormSpec* batch_norm_spec(const Op& op);

/// The vectors scale and shift, of `dtype`, with which that node computes x x scale + shift.
Tensors batch_norm_scale_and_shift(const Tensors& node_inputs, double epsilon, DType dtype);

}  // namespace tilesim::kernels
