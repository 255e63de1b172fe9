#include "kernels/views/views.hpp"

#include "graph/program_builder.hpp"

namespace tilesim::kernels {
namespace {

class ViewOp : public Op {
 public:
  bool is_view() const override { return true; }

 protected:
  /// The output's axes. Along those in `moved` it shows other elements of its inputs, and cannot be cut.
  IterationSpace space_apart_from(const Types& inputs, const Dims& moved) const {
    IterationSpace space = IterationSpace::elementwise(infer(inputs)[0].shape, inputs);
    for (const Index axis : moved) {
      space.keep_whole(static_cast<int>(axis));
      for (OperandMap& input : space.inputs) input[axis] = {};
    }
    return space;
  }
};

class Reshape : public ViewOp {
 public:
  explicit Reshape(const Dims& shape) : shape_(shape) {}
  std::string name() const override { return "reshape"; }
  void describe(Fingerprint& print) const override { print.add(shape_); }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, shape_}}; }
  Tensors gradient(const Backward& pass) const override {
    return {reshape(pass.output_gradients[0], pass.inputs[0].shape())};
  }
  Values lower(const Lowering& lowering) const override {
    return {lowering.builder.reshape(lowering.inputs[0], shape_)};
  }

 private:
  Dims shape_;
};

class Transpose : public ViewOp {
 public:
  explicit Transpose(const Dims& order) : order_(order) {}
  const Dims& order() const { return order_; }
  std::string name() const override { return "transpose"; }
  void describe(Fingerprint& print) const override { print.add(order_); }
  Types infer(const Types& inputs) const override {
    return {{inputs[0].dtype, inputs[0].shape.picked(order_)}};
  }
  Tensors gradient(const Backward& pass) const override {
    return {transpose(pass.output_gradients[0], inverse_permutation(order_))};
  }
  std::optional<IterationSpace> space(const Types& inputs) const override {
    IterationSpace space = IterationSpace::elementwise(inputs[0].shape, inputs);
    for (int axis = 0; axis < order_.size(); ++axis) space.outputs[0][axis] = space.inputs[0][order_[axis]];
    return space;
  }
  Values lower(const Lowering& lowering) const override { return {lowering.inputs[0].transposed(order_)}; }

 private:
  Dims order_;
};

class Slice : public ViewOp {
 public:
  Slice(int axis, Index start, Index count, Index step)
      : axis_(axis), start_(start), count_(count), step_(step) {}
  std::string name() const override { return "slice"; }
  void describe(Fingerprint& print) const override { print.add(axis_, start_, count_, step_); }
  Types infer(const Types& inputs) const override {
    return {{inputs[0].dtype, inputs[0].shape.with(axis_, count_)}};
  }

  Tensors gradient(const Backward& pass) const override {
    if (count_ == 0) return {Tensor{}};
    const Tensor dy = pass.output_gradients[0];
    const Index gap = std::abs(step_);
    const Index first = step_ > 0 ? start_ : start_ + (count_ - 1) * step_;
    const Tensor spaced = space_out(step_ > 0 ? dy : reverse(dy, axis_), axis_, gap);
    const Dims none = Dims::filled(dy.rank(), 0);
    const Index after = pass.inputs[0].shape()[axis_] - first - spaced.shape()[axis_];
    return {pad(spaced, none.with(axis_, first), none.with(axis_, after))};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return space_apart_from(inputs, {axis_});
  }

  Values lower(const Lowering& lowering) const override {
    return {lowering.inputs[0].sliced(axis_, start_, count_, step_)};
  }

 private:
  /// Puts gap - 1 zeros between neighbours.
  static Tensor space_out(Tensor x, int axis, Index gap) {
    if (gap == 1) return x;
    const Index count = x.shape()[axis];
    const Dims none = Dims::filled(x.rank() + 1, 0);
    const Tensor padded = pad(expand_dims(x, axis + 1), none, none.with(axis + 1, gap - 1));
    return slice(reshape(padded, x.shape().with(axis, count * gap)), axis, 0, (count - 1) * gap + 1);
  }

  int axis_;
  Index start_;
  Index count_;
  Index step_;
};

class Concat : public ViewOp {
 public:
  explicit Concat(int axis) : axis_(axis) {}
  std::string name() const override { return "concat"; }
  void describe(Fingerprint& print) const override { print.add(axis_); }

  Types infer(const Types& inputs) const override {
    TensorType joined{inputs[0].dtype, inputs[0].shape.with(axis_, 0)};
    Index extent = 0;
    for (const TensorType& part : inputs) {
      if (part.dtype != joined.dtype || part.shape.size() != joined.shape.size() ||
          part.shape.with(axis_, 0) != joined.shape) {
        refuse("cannot join {} and {} along axis {}", to_string(inputs[0]), to_string(part), axis_);
      }
      extent += part.shape[axis_];
    }
    joined.shape[axis_] = extent;
    return {joined};
  }

  Tensors gradient(const Backward& pass) const override {
    Tensors gradients;
    Index start = 0;
    for (const Tensor& part : pass.inputs) {
      gradients.push_back(slice(pass.output_gradients[0], axis_, start, part.shape()[axis_]));
      start += part.shape()[axis_];
    }
    return gradients;
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return space_apart_from(inputs, {axis_});
  }

  Values lower(const Lowering& lowering) const override {
    if (std::optional<Value> joined = Value::concatenate(lowering.inputs, axis_)) return {*joined};
    Values solid;
    for (const Value& part : lowering.inputs)
      solid.push_back(part.has_gaps() ? lowering.builder.solid(part) : part);
    return {*Value::concatenate(solid, axis_)};
  }

 private:
  int axis_;
};

class Pad : public ViewOp {
 public:
  Pad(const Dims& before, const Dims& after, double value) : before_(before), after_(after), value_(value) {}
  std::string name() const override { return "pad"; }
  double value() const { return value_; }
  void describe(Fingerprint& print) const override { print.add(before_, after_, value_); }

  Types infer(const Types& inputs) const override {
    TensorType padded = inputs[0];
    const auto negative = [](Index side) { return side < 0; };
    if (before_.size() != padded.shape.size() || after_.size() != padded.shape.size() ||
        std::ranges::any_of(before_, negative) || std::ranges::any_of(after_, negative)) {
      refuse("cannot pad {} by {} before and {} after", to_string(padded.shape), to_string(before_),
             to_string(after_));
    }
    for (int axis = 0; axis < before_.size(); ++axis) {
      padded.shape[axis] = checked_add(padded.shape[axis], checked_add(before_[axis], after_[axis]));
    }
    return {padded};
  }

  Tensors gradient(const Backward& pass) const override {
    return {slice(pass.output_gradients[0], Box{before_, pass.inputs[0].shape()})};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    Dims padded;
    for (int axis = 0; axis < before_.size(); ++axis) {
      if (before_[axis] + after_[axis] > 0) padded.push_back(axis);
    }
    return space_apart_from(inputs, padded);
  }

  Values lower(const Lowering& lowering) const override {
    if (std::optional<Value> padded = lowering.inputs[0].padded(before_, after_, value_)) return {*padded};
    return {*lowering.builder.solid(lowering.inputs[0]).padded(before_, after_, value_)};
  }

 private:
  Dims before_;
  Dims after_;
  double value_;
};

class Broadcast : public ViewOp {
 public:
  explicit Broadcast(const Dims& shape) : shape_(shape) {}
  std::string name() const override { return "broadcast"; }
  void describe(Fingerprint& print) const override { print.add(shape_); }
  Types infer(const Types& inputs) const override {
    if (broadcast_shapes(inputs[0].shape, shape_) != shape_) {
      refuse("cannot broadcast {} to {}", to_string(inputs[0].shape), to_string(shape_));
    }
    return {{inputs[0].dtype, shape_}};
  }
  Tensors gradient(const Backward& pass) const override {
    return {pass.sum_to_shape(pass.output_gradients[0], pass.inputs[0].shape())};
  }
  std::optional<IterationSpace> space(const Types& inputs) const override {
    return space_apart_from(inputs, {});
  }
  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    return std::make_shared<Broadcast>(part.box.extent);
  }
  Values lower(const Lowering& lowering) const override { return {lowering.inputs[0].broadcast(shape_)}; }

 private:
  Dims shape_;
};

class Uniform : public ViewOp {
 public:
  Uniform(const TensorType& type, double value) : type_(type), value_(value) {}
  std::string name() const override { return "fill"; }
  void describe(Fingerprint& print) const override { print.add(type_, value_); }
  Types infer(const Types& /*inputs*/) const override { return {type_}; }
  std::optional<IterationSpace> space(const Types& inputs) const override {
    return space_apart_from(inputs, {});
  }
  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    return std::make_shared<Uniform>(TensorType{type_.dtype, part.box.extent}, value_);
  }
  Values lower(const Lowering& /*lowering*/) const override { return {Value::uniform(type_, value_)}; }

 private:
  TensorType type_;
  double value_;
};

class StopGradient : public ViewOp {
 public:
  std::string name() const override { return "stop_gradient"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return inputs; }
  Tensors gradient(const Backward& /*pass*/) const override { return {Tensor{}}; }
  std::optional<IterationSpace> space(const Types& inputs) const override {
    return space_apart_from(inputs, {});
  }
  Values lower(const Lowering& lowering) const override { return lowering.inputs; }
};

}  // namespace

Tensor reshape(Tensor x, Dims shape) {
  const Dims asked = shape;
  const Index elements = x.shape().product();
  if (Index* open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    if (shape.product() > 0) *open = elements / shape.product();
  }
  if (shape.product() != elements || std::ranges::any_of(shape, [](Index extent) { return extent < 0; })) {
    refuse("cannot reshape {} to {}", to_string(x.shape()), to_string(asked));
  }
  return shape == x.shape() ? x : emit<Reshape>({x}, shape);
}

Tensor transpose(Tensor x, const Dims& order) {
  const Dims identity = Dims::iota(x.rank());
  if (!std::is_permutation(order.begin(), order.end(), identity.begin(), identity.end())) {
    refuse("{} is no order of the axes of {}", to_string(order), to_string(x.shape()));
  }
  return order == identity ? x : emit<Transpose>({x}, order);
}

const Dims* transpose_order(const Op& op) {
  const auto* found = dynamic_cast<const Transpose*>(&op);
  return found != nullptr ? &found->order() : nullptr;
}

Tensor slice(Tensor x, Index axis, Index start, Index count, Index step) {
  const int along = normalize_axis(axis, x.rank());
  const Index extent = x.shape()[along];
  const auto inside = [&](Index index) { return index >= 0 && index < extent; };
  if (step == 0 || count < 0 ||
      (count > 0 && !(inside(start) && inside(checked_add(start, checked_mul(count - 1, step)))))) {
    refuse("cannot take {} elements from {}, in steps of {}, along axis {} of {}", count, start, step, along,
           to_string(x.shape()));
  }
  if (count <= 1) step = 1;
  return count == extent && step == 1 ? x : emit<Slice>({x}, along, start, count, step);
}

Tensor slice(Tensor x, const Box& box) {
  if (box.origin.size() != x.rank() || box.rank() != x.rank()) {
    refuse("a slice of {} needs {} starts and sizes", to_string(x.shape()), x.rank());
  }
  for (int axis = 0; axis < box.rank(); ++axis) x = slice(x, axis, box.origin[axis], box.extent[axis]);
  return x;
}

Tensor concat(const Tensors& parts, Index axis) {
  const int along = normalize_axis(axis, parts.front().rank());
  return parts.size() == 1 ? parts.front() : emit<Concat>(parts, along);
}

Tensor join_row_gradients(Tensors gradients, Tensor part) {
  for (Tensor& gradient : gradients) {
    if (!gradient) gradient = fill(*part.graph, part.type(), 0);
  }
  return concat(gradients, 0);
}

Tensor pad(Tensor x, const Dims& before, const Dims& after, double value) {
  const Dims none = Dims::filled(x.rank(), 0);
  return before == none && after == none ? x : emit<Pad>({x}, before, after, value);
}

bool pads_with_zeros(const Op& op) {
  const auto* found = dynamic_cast<const Pad*>(&op);
  return found != nullptr && found->value() == 0;
}

Tensor broadcast_to(Tensor x, const Dims& shape) {
  return shape == x.shape() ? x : emit<Broadcast>({x}, shape);
}

Tensor fill(Graph& graph, const TensorType& type, double value) {
  return graph.add(std::make_shared<Uniform>(type, value), {}).front();
}

Tensor stop_gradient(Tensor x) { return emit<StopGradient>({x}); }

Tensor expand_dims(Tensor x, Index axis) {
  return reshape(x, x.shape().inserted(normalize_axis(axis, x.rank() + 1), 1));
}

Tensor squeeze(Tensor x, Index axis) { return reshape(x, x.shape().erased(normalize_axis(axis, x.rank()))); }

Tensor reverse(Tensor x, Index axis) {
  const Index extent = x.shape()[normalize_axis(axis, x.rank())];
  return slice(x, axis, extent - 1, extent, -1);
}

Tensor stack(const Tensors& parts, Index axis) {
  Tensors widened;
  for (const Tensor& part : parts) widened.push_back(expand_dims(part, axis));
  return concat(widened, axis);
}

}  // namespace tilesim::kernels
