#include "kernels/norm/normalize.hpp"

#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Takes x, gamma and beta. It runs as one pass for the statistics and one to normalise, and its gradient
/// keeps only the statistics beside x.
class Normalize : public Op {
 public:
  explicit Normalize(NormSpec spec) : spec_(std::move(spec)) {}

  std::string name() const override { return spec_.name; }

  Types infer(const Types& inputs) const override {
    const TensorType& x = inputs[0];
    if (!is_float(x.dtype)) refuse("{} takes floats, not {}", name(), to_string(x));
    for (const TensorType& input : inputs) {
      if (broadcast_shapes(x.shape, input.shape) == x.shape) continue;
      refuse("{} cannot scale or shift {} by {}", name(), to_string(x), to_string(input));
    }
    const TensorType statistic{DType::Float32, reduced_shape(x.shape, spec_.axes)};
    return {x, statistic, statistic, statistic};
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(spec_.centered ? 7 : 4, inputs[0].shape.product());
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    const Expr x = Expr::operand(0);
    const Expr mean = spec_.centered ? Expr::operand(1) : 0;
    const Expr variance = spec_.centered ? call(Fn::Relu, x - mean * mean) : x;
    // In one pass, a large mean cancels most of the variance's digits. A 16-bit input has lost them already.
    const Tensors statistics = spec_.centered && inputs[0].dtype() == DType::Float32
                                   ? statistics_in_two_passes(inputs[0])
                                   : means(name() + "_statistics", {inputs[0]},
                                           spec_.centered ? std::vector{x * x, x} : std::vector{x * x},
                                           {{mean}, {call(Fn::Rsqrt, variance + spec_.epsilon)}, {variance}});
    const Tensor y = map(name(), {inputs[0], statistics[0], statistics[1], inputs[1], inputs[2]},
                         whitened() * Expr::operand(3) + Expr::operand(4));
    return Tensors{y, statistics[0], statistics[1], statistics[2]};
  }

  Tensors gradient(const Backward& backward) const override {
    for (std::size_t i = 1; i < backward.outputs.size(); ++i) {
      if (backward.output_gradients[i]) refuse("the statistics of {} have no gradient", name());
    }
    const Tensor gamma = backward.inputs[1];
    const Tensor beta = backward.inputs[2];
    const Tensors operands{backward.inputs[0], backward.outputs[1], backward.outputs[2], gamma,
                           backward.output_gradients[0]};
    const Dims& shape = backward.inputs[0].shape();
    const Dims statistic = reduced_shape(shape, spec_.axes);
    const auto is_per_statistic = [&](Tensor t) {
      return broadcast_axes(t.shape(), shape) == broadcast_axes(statistic, shape);
    };
    if (spec_.groups == 0 && spec_.centered && is_per_statistic(gamma) && is_per_statistic(beta)) {
      return gradient_in_one_reduction(operands, beta);
    }
    Tensors gradients = parameter_gradients(operands, beta, backward.wanted);
    if (backward.wanted[0]) gradients[0] = input_gradient(operands);
    return gradients;
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    const Tensor x = inputs[0];
    // Like a framework, it computes the statistics of a narrower type in float32.
    const Tensor values = split_groups(cast(x, DType::Float32));
    Dims axes;
    for (const Index axis : spec_.axes)
      axes.push_back(spec_.groups > 0 && axis > spec_.channel_axis ? axis + 1 : axis);
    if (spec_.groups > 0) axes.push_back(member_axis());
    const Tensor mean = spec_.centered
                            ? reduce(Reduction::Mean, values, axes, true)
                            : fill(*x.graph, {DType::Float32, reduced_shape(values.shape(), axes)}, 0);
    const Tensor centered = spec_.centered ? values - mean : values;
    const Tensor variance =
        reduce(Reduction::Mean, map("square", {centered}, Expr::operand(0) * Expr::operand(0)), axes, true);
    const Tensor inverse = apply(Fn::Rsqrt, {map("add", {variance}, Expr::operand(0) + spec_.epsilon)});
    Tensor y = cast(reshape(centered * inverse, x.shape()), x.dtype());
    y = y * cast(inputs[1], x.dtype());
    if (spec_.centered) y = y + cast(inputs[2], x.dtype());
    const Dims statistic = reduced_shape(x.shape(), spec_.axes);
    return Tensors{y, per_channel(mean, statistic), per_channel(inverse, statistic),
                   per_channel(variance, statistic)};
  }

 private:
  // The operands of the passes: x, the mean, the inverse deviation, gamma, and then beta or y's gradient.
  Expr whitened() const {
    return (spec_.centered ? Expr::operand(0) - Expr::operand(1) : Expr::operand(0)) * Expr::operand(2);
  }
  static Expr upstream() { return Expr::operand(4); }
  std::string gradient_name() const { return name() + "_gradient"; }

  /// After split_groups(), the axis that runs over the channels of one group.
  int member_axis() const { return spec_.channel_axis + (spec_.grouping == Grouping::Conventional ? 1 : 0); }

  Dims grouped_shape(const Dims& shape) const {
    return shape.with(spec_.channel_axis, spec_.groups)
        .inserted(member_axis(), shape[spec_.channel_axis] / spec_.groups);
  }

  Tensor split_groups(Tensor t) const { return spec_.groups == 0 ? t : reshape(t, grouped_shape(t.shape())); }

  Tensor per_channel(Tensor per_group, const Dims& shape) const {
    return spec_.groups == 0 ? per_group : reshape(broadcast_to(per_group, grouped_shape(shape)), shape);
  }

  /// Formulas of the terms' means. Groups are formed from each channel's means, so x stays where it lies.
  Tensors means(const std::string& label, const Tensors& inputs, const std::vector<Expr>& terms,
                const MapResults& results) const {
    if (spec_.groups == 0) return reduce_fused(label, inputs, {Reduction::Mean, spec_.axes, terms, results});
    std::vector<Expr> passed;
    MapResults stored;
    for (int i = 0; i < std::ssize(terms); ++i) {
      passed.push_back(Expr::operand(i));
      stored.push_back({passed.back()});
    }
    Tensors channels = reduce_fused(label, inputs, {Reduction::Mean, spec_.axes, terms, stored});
    const Dims shape = channels.front().shape();
    for (Tensor& t : channels) t = split_groups(t);
    Tensors groups = reduce_fused(label, channels, {Reduction::Mean, {member_axis()}, passed, results});
    for (Tensor& t : groups) t = per_channel(t, shape);
    return groups;
  }

  Tensors statistics_in_two_passes(Tensor x) const {
    const Expr first = Expr::operand(0);
    const Expr deviation = first - Expr::operand(1);
    const Tensor mean = means(name() + "_mean", {x}, {first}, {{first}}).front();
    const Tensors spread = means(name() + "_statistics", {x, mean}, {deviation * deviation},
                                 {{call(Fn::Rsqrt, first + spec_.epsilon)}, {first}});
    return {mean, spread[0], spread[1]};
  }

  Tensor input_gradient(Tensors operands) const {
    const Expr scaled = upstream() * Expr::operand(3);
    std::vector terms{scaled * whitened()};
    MapResults results{{Expr::operand(0)}};
    Expr difference = scaled - whitened() * Expr::operand(5);
    if (spec_.centered) {
      terms.push_back(scaled);
      results.push_back({Expr::operand(1)});
      difference = difference - Expr::operand(6);
    }
    for (const Tensor mean : means(gradient_name(), operands, terms, results)) operands.push_back(mean);
    return map(gradient_name(), operands, difference * Expr::operand(2));
  }

  Tensors parameter_gradients(const Tensors& operands, Tensor beta, const std::vector<bool>& wanted) const {
    const Tensor gamma = operands[3];
    const bool together = wanted[1] && wanted[2] && gamma.shape() == beta.shape();
    Tensors gradients(3);
    if (wanted[1]) {
      FusedReduction sums{Reduction::Sum,
                          broadcast_axes(gamma.shape(), operands[0].shape()),
                          {upstream() * whitened()},
                          {{Expr::operand(0), gamma.dtype()}}};
      if (together) {
        sums.terms.push_back(upstream());
        sums.results.push_back({Expr::operand(1), beta.dtype()});
      }
      const Tensors summed = reduce_fused(gradient_name(), operands, sums);
      for (std::size_t i = 0; i < summed.size(); ++i) gradients[i + 1] = reshape(summed[i], gamma.shape());
    }
    if (wanted[2] && !together) gradients[2] = cast(sum_to_shape(operands[4], beta.shape()), beta.dtype());
    return gradients;
  }

  /// Where each statistic has its own gamma and beta, as in batch norm, their gradients are the sums that x's
  /// needs.
  Tensors gradient_in_one_reduction(Tensors operands, Tensor beta) const {
    const Tensor gamma = operands[3];
    const double share = 1 / static_cast<double>(operands[0].shape().picked(spec_.axes).product());
    const Expr first = Expr::operand(0);
    const Expr second = Expr::operand(1);
    const Tensors sums =
        reduce_fused(gradient_name(), operands,
                     {Reduction::Sum,
                      spec_.axes,
                      {upstream() * whitened(), upstream()},
                      {{first, gamma.dtype()}, {second, beta.dtype()}, {first * share}, {second * share}}});
    operands.insert(operands.end(), sums.begin() + 2, sums.end());
    const Expr difference = upstream() - whitened() * Expr::operand(5) - Expr::operand(6);
    return {map(gradient_name(), operands, difference * Expr::operand(2) * Expr::operand(3)),
            reshape(sums[0], gamma.shape()), reshape(sums[1], beta.shape())};
  }

  NormSpec spec_;
};

}  // namespace

Tensor or_uniform(Tensor tensor, Graph& graph, const TensorType& type, double value) {
  return tensor ? tensor : fill(graph, type, value);
}

Tensor along_channels(Tensor vector, Tensor x, int channel_axis) {
  if (!vector) return vector;
  const Index channels = x.shape()[channel_axis];
  if (vector.shape().product() != channels) {
    refuse("{} has {} channels, which {} does not match", to_string(x.type()), channels,
           to_string(vector.type()));
  }
  return reshape(vector, Dims::filled(x.rank() - channel_axis, 1).with(0, channels));
}

Normalized normalize(Tensor x, Tensor gamma, Tensor beta, const NormSpec& spec) {
  if (!(spec.epsilon >= 0)) refuse("epsilon cannot be {}", spec.epsilon);
  Graph& graph = *x.graph;
  const TensorType scalar{x.dtype(), {}};
  const Tensors outputs =
      graph.add(std::make_shared<Normalize>(spec),
                {x, or_uniform(gamma, graph, scalar, 1), or_uniform(beta, graph, scalar, 0)});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace tilesim::kernels
