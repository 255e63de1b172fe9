// The part of batch norm that other normalisations lack: statistics that are kept from step to step.
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/norm/normalize.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

// Over the operands x, gamma, beta, mean and variance.
Expr channel_scale(double epsilon) { return Expr::operand(1) * call(Fn::Rsqrt, Expr::operand(4) + epsilon); }
Expr channel_shift(const Expr& scale) { return Expr::operand(2) - Expr::operand(3) * scale; }

class BatchNormInference : public Op {
 public:
  explicit BatchNormInference(const BatchNormSpec& spec) : spec_(spec) {}

  const BatchNormSpec& spec() const { return spec_; }
  std::string name() const override { return "batch_norm"; }

  Types infer(const Types& inputs) const override {
    const TensorType& x = inputs[0];
    if (!is_float(x.dtype)) refuse("batch_norm takes floats, not {}", to_string(x));
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      if (inputs[i].shape == Dims{x.shape[spec_.channel_axis]}) continue;
      refuse("batch_norm of {} takes vectors of {}, not {}", to_string(x), x.shape[spec_.channel_axis],
             to_string(inputs[i]));
    }
    return {x};
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(2, inputs[0].shape.product());
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    const Tensor x = inputs[0];
    const Tensors vectors = batch_norm_scale_and_shift(inputs, spec_.epsilon, x.dtype());
    return Tensors{map(name(), {x, aligned(vectors[0], x), aligned(vectors[1], x)},
                       Expr::operand(0) * Expr::operand(1) + Expr::operand(2))};
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    const Tensor x = inputs[0];
    const auto vector = [&](int input) { return aligned(cast(inputs[input], x.dtype()), x); };
    const Tensor inverse = apply(Fn::Rsqrt, {map("add", {vector(4)}, Expr::operand(0) + spec_.epsilon)});
    const Tensor scale = vector(1) * inverse;
    const Tensor offset = vector(3) * scale;
    const Tensor shift = vector(2) - offset;
    return Tensors{x * scale + shift};
  }

  Tensors gradient(const Backward& backward) const override {
    const Tensor x = backward.inputs[0];
    Backward broadcasting = backward;
    for (std::size_t i = 1; i < backward.inputs.size(); ++i)
      broadcasting.inputs[i] = aligned(backward.inputs[i], x);
    const Expr y = (Expr::operand(0) - Expr::operand(3)) * channel_scale(spec_.epsilon) + Expr::operand(2);
    Tensors gradients = map_gradient(name(), {{y, x.dtype()}}, broadcasting);
    for (std::size_t i = 1; i < gradients.size(); ++i) {
      if (gradients[i]) gradients[i] = reshape(gradients[i], backward.inputs[i].shape());
    }
    return gradients;
  }

 private:
  Tensor aligned(Tensor vector, Tensor x) const { return along_channels(vector, x, spec_.channel_axis); }

  BatchNormSpec spec_;
};

}  // namespace

Tensor batch_norm_inference(Tensor x, Tensor gamma, Tensor beta, Tensor mean, Tensor variance, double epsilon,
                            Index channel_axis) {
  const int axis = normalize_axis(channel_axis, x.rank());
  const TensorType vector{x.dtype(), {x.shape()[axis]}};
  return emit<BatchNormInference>(
      {x, or_uniform(gamma, *x.graph, vector, 1), or_uniform(beta, *x.graph, vector, 0), mean, variance},
      BatchNormSpec{epsilon, axis});
}

const BatchNormSpec* batch_norm_spec(const Op& op) {
  const auto* found = dynamic_cast<const BatchNormInference*>(&op);
  return found != nullptr ? &found->spec() : nullptr;
}

Tensors batch_norm_scale_and_shift(const Tensors& node_inputs, double epsilon, DType dtype) {
  Tensors vectors = node_inputs;
  vectors[0] = vectors[1];  // The formulas do not read x, and its shape must not count.
  const Expr scale = channel_scale(epsilon);
  return map("batch_norm_scale", vectors, MapResults{{scale, dtype}, {channel_shift(scale), dtype}});
}

Tensors update_moving_statistics(Tensor moving_mean, Tensor moving_variance, const Normalized& batch,
                                 double momentum) {
  const auto moved = [&](int i) {
    return Expr::operand(i) * momentum + Expr::operand(i + 2) * (1 - momentum);
  };
  return map("moving_statistics",
             {moving_mean, moving_variance, reshape(batch.mean, moving_mean.shape()),
              reshape(batch.variance, moving_variance.shape())},
             MapResults{{moved(0), moving_mean.dtype(), 0}, {moved(1), moving_variance.dtype(), 1}});
}

}  // namespace tilesim::kernels
