// Layers that join several inputs, and their masks.
#include "frontends/import/arithmetic.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/layer.hpp"
#include "kernels/product/product.hpp"

namespace tilesim::frontends {
namespace {

/// Unlike NumPy, Keras adds the missing axes after the batch.
Tensors aligned_inputs(NodeCall& layer) {
  Tensors inputs = first_inputs(layer);
  const int rank = std::ranges::max(inputs, {}, &Tensor::rank).rank();
  const bool any_float = std::ranges::any_of(inputs, [](Tensor x) { return is_float(x.dtype()); });
  for (Tensor& x : inputs) {
    while (x.rank() < rank) x = expand_dims(x, std::min(x.rank(), 1));
    if (any_float) x = cast(x, compute_type(layer));
  }
  return inputs;
}

/// In Keras 2 a step counts if all the inputs' do, and in Keras 3 if any does.
Tensor merged_mask(NodeCall& layer, const Tensors& masks) {
  Tensor merged;
  for (const Tensor mask : masks) {
    if (!mask && layer.version() >= 3) return {};
    if (mask) merged = merged ? kernels::apply(layer.version() < 3 ? Fn::And : Fn::Or, {merged, mask}) : mask;
  }
  return merged;
}

Tensor where_counted(Tensor mask, Tensor x, Tensor otherwise) {
  return mask ? kernels::apply(Fn::Select, {expand_dims(mask, -1), x, otherwise}) : x;
}

template <Fn fn>
Tensor merge_layer(NodeCall& layer) {
  const Tensors inputs = aligned_inputs(layer);
  const Tensors masks = masks_carried(layer, 0, "");
  // In Keras 3, a masked step takes no part in a product or an extreme.
  const bool skips = layer.version() >= 3 && fn != Fn::Add && fn != Fn::Sub;
  Tensor y = inputs[0];
  Tensor counted = masks[0];
  for (std::size_t at = 1; at < inputs.size(); ++at) {
    Tensor x = inputs[at];
    if (skips && (counted || masks[at])) {
      const Tensor one = layer.graph().scalar(1, x.dtype());
      x = where_counted(masks[at], x, fn == Fn::Mul ? one : y);
      y = where_counted(counted, y, fn == Fn::Mul ? one : x);
    }
    y = kernels::apply(fn, {y, x});
    counted = merged_mask(layer, {counted, masks[at]});
  }
  if (skips && fn == Fn::Mul && counted) y = where_counted(counted, y, layer.graph().scalar(0, y.dtype()));
  layer.set_mask(0, counted);
  if (layer.node().op != "Average") return y;
  return map("average", {y}, Expr::operand(0) * (1 / static_cast<double>(inputs.size())));
}

Tensor concatenate_layer(NodeCall& layer) {
  const Tensors inputs = aligned_inputs(layer);
  const int axis = normalize_axis(layer.integer("axis", -1), inputs[0].rank());
  Tensors masks = masks_carried(layer, 0, "");
  if (std::ranges::count(masks, Tensor{}) < std::ssize(masks)) {
    for (std::size_t at = 0; at < masks.size(); ++at) {
      if (!masks[at])
        masks[at] = fill(layer.graph(), {DType::Bool, inputs[at].shape().erased(inputs[at].rank() - 1)}, 1);
    }
    layer.set_mask(0, axis == inputs[0].rank() - 1 ? merged_mask(layer, masks) : concat(masks, axis));
  }
  return concat(inputs, axis);
}

Tensor dot_layer(NodeCall& layer) {
  const Tensors inputs = first_inputs(layer);
  const Dims axes = layer.dims("axes");
  if (inputs.size() != 2 || axes.size() > 2 || axes.empty())
    refuse("it takes two inputs, and an axis of each");
  Tensors matrices;
  Dims shape;
  for (const int side : {0, 1}) {
    Tensor x = inputs[side];
    const int axis = normalize_axis(side == 0 ? axes[0] : axes.back(), x.rank());
    if (axis == 0) layer.reject("axes");
    x = transpose(x, Dims::iota(x.rank()).erased(axis).joined({axis}));
    if (layer.flag("normalize")) {
      x = map("unit_norm", {x, reduce(Reduction::Sum, x * x, {-1}, true)},
              Expr::operand(0) * call(Fn::Rsqrt, call(Fn::Max, Expr::operand(1), 1e-14)));
    }
    shape = shape.joined(x.shape().sub(side, x.rank() - 1));
    matrices.push_back(reshape(x, {x.shape()[0], -1, x.shape().back()}));
  }
  return reshape(matmul(matrices[0], matrices[1], false, true),
                 shape.size() == 1 ? shape.joined({1}) : shape);
}

/// InceptionResNetV2's.
Tensor scaled_sum(NodeCall& layer) {
  const Tensors inputs = first_inputs(layer);
  if (inputs.size() != 2) refuse("it takes 2 inputs, and got {}", inputs.size());
  return map("scaled_sum", inputs, Expr::operand(0) + Expr::operand(1) * layer.number("scale"));
}

/// Keras 3 records the masks that the inputs carry as an argument too.
template <auto build>
Tensor with_carried_masks(NodeCall& layer) {
  tensors_given(layer, -1, "mask");
  return build(layer);
}

}  // namespace

void add_keras_merges(Dialect& layers) {
  add_layers<with_carried_masks<merge_layer<Fn::Add>>>(layers, "Add Average");
  add_layers<with_carried_masks<merge_layer<Fn::Sub>>>(layers, "Subtract");
  add_layers<with_carried_masks<merge_layer<Fn::Mul>>>(layers, "Multiply");
  add_layers<with_carried_masks<merge_layer<Fn::Max>>>(layers, "Maximum");
  add_layers<with_carried_masks<merge_layer<Fn::Min>>>(layers, "Minimum");
  add_layers<with_carried_masks<concatenate_layer>>(layers, "Concatenate");
  add_layers<with_carried_masks<dot_layer>>(layers, "Dot");
  add_layers<scaled_sum>(layers, "CustomScaleLayer");
}

}  // namespace tilesim::frontends
