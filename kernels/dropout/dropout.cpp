#include "kernels/dropout/dropout.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "graph/layer.hpp"
#include "kernels/dropout/codelet.hpp"
#include "kernels/elementwise/alignment.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Its gradient is the same op, which draws the same mask again, so none is stored.
class Dropout : public Op {
 public:
  /// For the mask, the input only says where it should lie.
  enum class Result { Masked, Mask };

  Dropout(DropoutMask mask, Result result) : mask_(std::move(mask)), result_(result) {}

  std::string name() const override { return result_ == Result::Mask ? "dropout_mask" : "dropout"; }
  void describe(Fingerprint& print) const override {
    print.add(mask_.rate, mask_.stream, mask_.draws.strides, mask_.draws.offset, mask_.uniform_bits,
              mask_.first_draw);
  }
  bool varies() const override { return true; }

  Types infer(const Types& inputs) const override {
    if (!is_float(inputs[0].dtype)) refuse("dropout takes floats, not {}", to_string(inputs[0]));
    return {{result_ == Result::Mask && mask_.uniform_bits == 0 ? DType::Bool : inputs[0].dtype,
             inputs[0].shape}};
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return inputs[0].shape.product();
  }

  Tensors gradient(const Backward& backward) const override {
    return {result_ == Result::Mask ? Tensor{} : emit<Dropout>(backward.output_gradients, mask_, result_)};
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    if (result_ == Result::Mask) return std::nullopt;
    const Tensor x = inputs[0];
    Box noise = Box::whole(x.shape());
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (mask_.draws.strides[axis] == 0) noise.extent[axis] = 1;
    }
    const Tensor mask = emit<Dropout>({slice(x, noise)}, mask_within(noise), Result::Mask);
    const Tensor scaled = map("multiply", {x}, Expr::operand(0) * (1 / (1 - mask_.rate)));
    return Tensors{map("select", {scaled, mask}, select(Expr::operand(1), Expr::operand(0), 0))};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace::elementwise(inputs[0].shape, inputs);
  }
  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    DropoutMask mask = mask_within(Box::whole(part.box.extent));
    for (int axis = 0; axis < part.box.rank(); ++axis)
      mask.first_draw = mask.first_draw + part.origin[axis] * mask_.draws.strides[axis];
    return std::make_shared<Dropout>(mask, result_);
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Frame frame = choose_frame(builder, lowering.inputs[0].type(), lowering.inputs, {mask_.draws});
    std::vector<VariableId> sources;
    if (result_ == Result::Masked)
      sources = builder.gather({{*frame.enter(lowering.inputs[0]), frame.mapping}});
    const VariableId y =
        builder.add_variable(name(), lowering.outputs[0].dtype, frame.mapping, Category::Activations);
    builder.compute(dropout_codelet({mask_.rate, mask_.stream, *enter_view(frame, mask_.draws),
                                     mask_.uniform_bits, mask_.first_draw}),
                    sources, {y});
    return {frame.leave(builder.value_of(y))};
  }

 private:
  DropoutMask mask_within(const Box& box) const {
    return {mask_.rate, mask_.stream, mask_.draws.sliced(box), mask_.uniform_bits, mask_.first_draw};
  }

  DropoutMask mask_;
  Result result_;
};

/// From the layer and the draws before it there, which no plan changes.
std::uint64_t new_stream(const Graph& graph, Index seed) {
  std::uint64_t stream = 0;
  mix(stream, seed);
  mix(stream, graph.origin.layer);
  for (auto node = graph.nodes().rbegin();
       node != graph.nodes().rend() && node->origin.layer == graph.origin.layer; ++node) {
    if (dynamic_cast<const Dropout*>(node->op.get()) != nullptr) ++stream;
  }
  return stream;
}

void check_dropout(const Dims& shape, double rate, const Dims& noise_shape) {
  if (!(rate >= 0 && rate < 1)) refuse("a dropout rate must lie in [0, 1), not {}", rate);
  const auto matches = [](Index noise, Index extent) { return noise == 1 || noise == extent; };
  if (noise_shape.empty() ||
      std::equal(noise_shape.begin(), noise_shape.end(), shape.begin(), shape.end(), matches))
    return;
  refuse("noise_shape {} must have 1 or the input's extent for each axis of {}", to_string(noise_shape),
         to_string(shape));
}

/// As in Keras, null stands for the input's extent.
Dims noise_shape_of(const LayerCall& layer) {
  if (!layer.has("noise_shape")) return {};
  const Argument& list = layer.argument("noise_shape");
  const Dims& shape = layer.input().shape();
  if (list.kind != Argument::Kind::List || std::ssize(list.items) != shape.size()) {
    layer.reject("noise_shape",
                 fmt::format("it must be a list with an entry for each axis of {}", to_string(shape)));
  }
  Dims noise = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Argument& item = list.items[axis];
    if (item.kind != Argument::Kind::Null)
      noise[axis] = at_place("noise_shape", [&] { return parse_integer(item.text); });
  }
  return noise;
}

const RegisterLayer kDropoutLayer({
    .name = "dropout",
    .summary = "In training, zeroes a share of the elements and scales the rest up. Else the identity.",
    .parameters = {{"rate", "", "the share that is dropped, in [0, 1)"},
                   {"noise_shape", "none", "1 along the axes that share the mask"},
                   {"seed", "none", "varies this layer's masks"},
                   {"training", "none", "default: whether the model trains"}},
    .build = [](const LayerCall& layer) -> Tensors {
      const Dims noise_shape = noise_shape_of(layer);
      check_dropout(layer.input().shape(), layer.number("rate"), noise_shape);
      if (!(layer.has("training") ? layer.flag("training") : layer.training)) return {layer.input()};
      return {dropout(layer.input(), layer.number("rate"), noise_shape,
                      layer.has("seed") ? layer.integer("seed") : 0)};
    },
});

}  // namespace

Tensor dropout(Tensor x, double rate, const Dims& noise_shape, Index seed) {
  check_dropout(x.shape(), rate, noise_shape);
  if (rate == 0) return x;
  const memory::View draws =
      memory::View::dense(noise_shape.empty() ? x.shape() : noise_shape).broadcast(x.shape());
  return emit<Dropout>({x}, DropoutMask{rate, new_stream(*x.graph, seed), draws}, Dropout::Result::Masked);
}

Tensor random_uniform(Graph& graph, const TensorType& type, Index seed) {
  // No more bits than the mantissa has, so that 1 + a draw stays below 2.
  const int bits = type.dtype == DType::Float32 ? 16 : type.dtype == DType::Float16 ? 10 : 7;
  const Tensor place = fill(graph, type, 0);
  return emit<Dropout>({place},
                       DropoutMask{0, new_stream(graph, seed), memory::View::dense(type.shape), bits},
                       Dropout::Result::Mask);
}

}  // namespace tilesim::kernels
