#include "kernels/norm/normalize.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

Dims axes_except(int rank, const Dims& kept) {
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (!kept.contains(axis)) axes.push_back(axis);
  }
  return axes;
}

/// With one gamma and beta for each channel, and statistics over all axes but the channels' and the batch's.
Tensor normalize_samples(Tensor x, Tensor gamma, Tensor beta, Index channel_axis, NormSpec spec) {
  spec.channel_axis = normalize_axis(channel_axis, x.rank());
  if (spec.channel_axis == 0)
    refuse("{} of {} needs a batch axis before the channels", spec.name, to_string(x.type()));
  spec.axes = axes_except(x.rank(), {0, spec.channel_axis});
  return normalize(x, along_channels(gamma, x, spec.channel_axis), along_channels(beta, x, spec.channel_axis),
                   spec)
      .y;
}

}  // namespace

Normalized layer_norm(Tensor x, Tensor gamma, Tensor beta, const Dims& axes, double epsilon) {
  return normalize(x, gamma, beta, {"layer_norm", normalize_axes(axes, x.rank()), epsilon});
}

Tensor rms_norm(Tensor x, Tensor gamma, const Dims& axes, double epsilon) {
  return normalize(x, gamma, {}, {"rms_norm", normalize_axes(axes, x.rank()), epsilon, false}).y;
}

Tensor group_norm(Tensor x, Tensor gamma, Tensor beta, Index groups, double epsilon, Index channel_axis,
                  Grouping grouping) {
  const Index channels = x.shape()[normalize_axis(channel_axis, x.rank())];
  if (groups < 1 || channels % groups != 0) refuse("{} groups do not divide {} channels", groups, channels);
  return normalize_samples(x, gamma, beta, channel_axis,
                           {.name = "group_norm",
                            .epsilon = epsilon,
                            .groups = groups == channels ? 0 : groups,
                            .grouping = grouping});
}

Tensor instance_norm(Tensor x, Tensor gamma, Tensor beta, double epsilon, Index channel_axis) {
  return normalize_samples(x, gamma, beta, channel_axis, {.name = "instance_norm", .epsilon = epsilon});
}

Normalized batch_norm_training(Tensor x, Tensor gamma, Tensor beta, double epsilon, Index channel_axis) {
  const int axis = normalize_axis(channel_axis, x.rank());
  return normalize(x, along_channels(gamma, x, axis), along_channels(beta, x, axis),
                   {"batch_norm", axes_except(x.rank(), {axis}), epsilon});
}

}  // namespace tilesim::kernels
