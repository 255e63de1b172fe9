// The functions of keras.ops, and TensorFlow's in a Keras 2 model.
#include "base/text.hpp"
#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/keras/config.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/layer.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

/// The first of these keys that the call or the config has, or else the last.
std::string key_among(const NodeCall& layer, std::initializer_list<std::string> keys) {
  const auto* found = std::ranges::find_if(
      keys, [&](const std::string& key) { return layer.has(key) || layer.has("tensors." + key); });
  return found == keys.end() ? *std::prev(found) : *found;
}

/// The arguments from `first` on, as tensors of one type. Numbers take that of the tensors, unless they are
/// fractions.
Tensors promoted_operands(NodeCall& layer, int first, int count, bool as_floats = false) {
  std::vector<std::string> keys;
  Tensors operands;
  std::optional<DType> dtype;
  for (int at = 0; at < count; ++at) {
    keys.push_back(key_among(layer, {fmt::format("argument {}", first + at), fmt::format("x{}", at + 1),
                                     at == 0 ? "a" : "b", at == 0 ? "x" : "y"}));
    const Tensor x = operands.emplace_back(tensor_given(layer, -1, keys.back()));
    const auto rank = [](DType type) {
      return std::tuple(is_float(type), type != DType::Bool, bits_of(type));
    };
    if (x && (!dtype || rank(x.dtype()) > rank(*dtype))) dtype = x.dtype();
    as_floats = as_floats || (!x && layer.attribute(keys.back()).integers.size() <
                                        layer.attribute(keys.back()).numbers.size());
  }
  if (!dtype || (as_floats && !is_float(*dtype))) dtype = compute_type(layer);
  for (int at = 0; at < count; ++at)
    operands[at] = operands[at] ? cast(operands[at], *dtype) : constant_given(layer, keys[at], *dtype);
  return operands;
}

template <Fn fn>
Tensor function_op(NodeCall& layer) {
  if (fn == Fn::Round && layer.integer("decimals", 0) != 0) layer.reject("decimals");
  const bool needs_floats = fn == Fn::Div || (fn >= Fn::Reciprocal && fn <= Fn::GeluErf);
  return elementwise(layer, fn, promoted_operands(layer, 0, info_of(fn).arity, needs_floats));
}

template <Fn fn>
void add_function(Dialect& layers, std::string_view classes) {
  add_layers<function_op<fn>>(layers, classes);
}

Tensor floor_divide(NodeCall& layer) {
  return map("floor_divide", promoted_operands(layer, 0, 2),
             call(Fn::Floor, Expr::operand(0) / Expr::operand(1)));
}

Tensor square_op(NodeCall& layer) {
  return map("square", {first_input(layer)}, Expr::operand(0) * Expr::operand(0));
}

Tensor where_op(NodeCall& layer) {
  const Tensors choices = promoted_operands(layer, 1, 2);
  return kernels::apply(Fn::Select, {first_input(layer), choices[0], choices[1]});
}

Tensor clip_op(NodeCall& layer) {
  return map("clip", {first_input(layer)},
             clamp(Expr::operand(0), layer.number(key_among(layer, {"clip_value_min", "x_min"})),
                   layer.number(key_among(layer, {"clip_value_max", "x_max"}))));
}

Tensor cast_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  if (layer.flag("sparse") || layer.flag("ragged")) layer.reject("sparse");
  return layer.has("dtype")
             ? converted(layer, x, layer.simulated(ElementType::named(layer.text("dtype")).dtype()))
             : x;
}

template <int value>
Tensor filled_like_op(NodeCall& layer) {
  return fill(layer.graph(), cast_op(layer).type(), value);
}

Tensor named_activation(NodeCall& layer) {
  return activated(first_input(layer), snake_case(layer.node().op.substr(4)), 3);
}

Tensors op_with_arguments(NodeCall& layer) {
  const std::string op = snake_case(layer.node().op.substr(4));
  std::map<std::string, graph::Argument> arguments;
  if (op == "leaky_relu")
    arguments["negative_slope"] = graph::Argument::of(
        fmt::format("{}", layer.number(key_among(layer, {"alpha", "negative_slope"}), 0.2)));
  if (op == "gelu")
    arguments["approximate"] = graph::Argument::of(layer.flag("approximate") ? "true" : "false");
  return as_op(layer, op, {first_input(layer)}, std::move(arguments));
}

Dims axes_given(NodeCall& layer, Tensor x) { return layer.dims("axis", Dims::iota(x.rank())); }

template <Reduction kind>
Tensor reducing_op(NodeCall& layer) {
  Tensor x = first_input(layer);
  if (kind == Reduction::Any || kind == Reduction::All) x = cast(x, DType::Bool);
  if (kind == Reduction::Mean && !is_float(x.dtype())) x = cast(x, compute_type(layer));
  if (kind == Reduction::Sum && !is_float(x.dtype())) x = cast(x, DType::Int32);
  return reduction(layer, kind, x, axes_given(layer, x), layer.flag("keepdims"));
}

Tensor spread_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  const Tensor centred = x - reduce(Reduction::Mean, x, axes_given(layer, x), true);
  const Tensor variance =
      reduce(Reduction::Mean, centred * centred, axes_given(layer, x), layer.flag("keepdims"));
  return layer.node().op == "ops.Std" ? kernels::apply(Fn::Sqrt, {variance}) : variance;
}

template <auto find>
Tensor position_op(NodeCall& layer) {
  return find(first_input(layer), layer.integer("axis"), layer.flag("keepdims"), false);
}

Tensor cumsum_op(NodeCall& layer) { return cumsum(cast_op(layer), layer.integer("axis")); }

/// Python's subscript.
Tensor get_item(NodeCall& layer) {
  using graph::Argument;
  Tensor x = first_input(layer);
  if (const Tensor ids = tensor_given(layer, 1, "key")) return gather(x, ids, 0, true);
  const std::string key = key_among(layer, {"slice_spec", "key", "argument 1"});
  const Argument given = layer.has(key) ? layer.argument(key) : Argument{};
  const auto is_slice = [](const Argument& item) {
    return item.items.size() == 4 && item.items[0].text == "slice";
  };
  const std::vector<Argument> items =
      given.kind == Argument::Kind::List && !is_slice(given) ? given.items : std::vector{given};
  const auto bound = [](const Argument& item) {
    if (item.kind == Argument::Kind::Null) return std::optional<Index>();
    return std::optional(std::clamp(parse_integer(item.text), -graph::kMostElements, graph::kMostElements));
  };
  Index axis = 0;
  for (auto item = items.begin(); item != items.end(); ++item) {
    if (item->kind == Argument::Kind::Null) {
      x = expand_dims(x, axis++);
    } else if (item->text == "..." || item->text == "Ellipsis") {
      axis = x.rank() - std::count_if(item + 1, items.end(), [](const Argument& later) {
               return later.kind != Argument::Kind::Null;
             });
    } else if (is_slice(*item)) {
      x = python_slice(x, axis++, bound(item->items[1]), bound(item->items[2]),
                       bound(item->items[3]).value_or(1));
    } else if (item->kind == Argument::Kind::Text) {
      const Index position = *bound(*item);
      x = squeeze(
          slice(x, axis, position + (position < 0 ? x.shape()[normalize_axis(axis, x.rank())] : 0), 1), axis);
    } else {
      layer.reject(key);
    }
  }
  return x;
}

Tensor reshape_op(NodeCall& layer) {
  return reshape(first_input(layer), layer.dims(key_among(layer, {"shape", "newshape"})));
}

Tensor transpose_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  Dims order = Dims::iota(x.rank());
  if (layer.node().op == "ops.Swapaxes") {
    std::swap(order[normalize_axis(layer.integer("axis1"), x.rank())],
              order[normalize_axis(layer.integer("axis2"), x.rank())]);
    return transpose(x, order);
  }
  if (layer.flag("conjugate")) layer.reject("conjugate");
  std::ranges::reverse(order);
  order = layer.dims(key_among(layer, {"perm", "axes"}), order);
  for (Index& axis : order) axis = normalize_axis(axis, x.rank());
  return transpose(x, order);
}

Tensor expand_op(NodeCall& layer) { return expand_dims(first_input(layer), layer.integer("axis")); }
Tensor squeeze_op(NodeCall& layer) { return squeeze_axes(first_input(layer), layer.dims("axis", Dims{})); }
Tensor concatenate_op(NodeCall& layer) { return concat(first_inputs(layer), layer.integer("axis", 0)); }
Tensor stack_op(NodeCall& layer) { return stack(first_inputs(layer), layer.integer("axis", 0)); }
Tensor broadcast_op(NodeCall& layer) { return broadcast_to(first_input(layer), layer.dims("shape")); }
Tensor stop_op(NodeCall& layer) { return stop_gradient(first_input(layer)); }

Tensor flip_op(NodeCall& layer) {
  Tensor x = first_input(layer);
  for (const Index axis : axes_given(layer, x)) x = reverse(x, axis);
  return x;
}

Tensor tile_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  const Dims repeats = layer.dims(key_among(layer, {"multiples", "repeats"}));
  return tile(x, Dims::filled(std::max(x.rank() - repeats.size(), 0), 1).joined(repeats));
}

Tensor repeat_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  const int axis = normalize_axis(layer.integer("axis"), x.rank());
  return reshape(
      broadcast_to(expand_dims(x, axis + 1), x.shape().inserted(axis + 1, layer.integer("repeats"))),
      x.shape().with(axis, -1));
}

Tensors split_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  const Index axis = layer.integer("axis", 0);
  const std::string key = key_among(layer, {"num_or_size_splits", "indices_or_sections"});
  if (layer.argument(key).kind != graph::Argument::Kind::List)
    return split_evenly(x, axis, layer.integer(key));
  if (key == "num_or_size_splits") return split_sizes(x, axis, layer.attribute(key).integers);
  Tensors parts;
  std::optional<Index> begin;
  for (const Index end : layer.attribute(key).integers)
    parts.push_back(python_slice(x, axis, std::exchange(begin, end), end, 1));
  parts.push_back(python_slice(x, axis, begin, {}, 1));
  return parts;
}

Tensor pad_op(NodeCall& layer) {
  const Tensor x = first_input(layer);
  const std::string key = key_among(layer, {"paddings", "pad_width"});
  std::array<Dims, 2> sides;
  for (const graph::Argument& pair : layer.argument(key).items) {
    if (pair.items.size() != 2) layer.reject(key);
    for (const int side : {0, 1}) sides[side].push_back(parse_integer(pair.items[side].text));
  }
  if (sides[0].size() != x.rank()) layer.reject(key);
  const int mode =
      layer.choice("mode", {"constant", "reflect", "symmetric", "CONSTANT", "REFLECT", "SYMMETRIC"}) % 3;
  const double value = layer.number("constant_values", 0);
  return mode == 0 ? pad(x, sides[0], sides[1], value)
                   : pad_from_inside(x, sides[0], sides[1], static_cast<PadMode>(mode - 1));
}

Tensor matmul_op(NodeCall& layer) {
  Tensors operands = promoted_operands(layer, 0, 2);
  for (const auto& [x, key] :
       {std::pair(&operands[0], "transpose_a"), std::pair(&operands[1], "transpose_b")}) {
    if (layer.flag(key) && x->rank() > 1)
      *x = transpose(*x, Dims::iota(x->rank()).erased(x->rank() - 2).joined({x->rank() - 2}));
  }
  return numpy_matmul(operands[0], operands[1]);
}

Tensor einsum_op(NodeCall& layer) {
  return einsum(
      layer.text("subscripts"),
      promoted_operands(layer, 0, layer.has("tensors.argument 1") || layer.has("argument 1") ? 2 : 1));
}

Tensor take_op(NodeCall& layer) {
  const Tensor ids = tensor_given(layer, 1, "indices");
  return gather(first_input(layer), ids ? ids : constant_given(layer, "argument 1", DType::Int32),
                layer.integer("axis"), true);
}

}  // namespace

void add_keras_ops(Dialect& layers) {
  using enum Fn;
  add_function<Add>(layers, "ops.Add");
  add_function<Sub>(layers, "ops.Subtract");
  add_function<Mul>(layers, "ops.Multiply");
  add_function<Div>(layers, "ops.Divide ops.TrueDivide");
  add_function<Pow>(layers, "ops.Power");
  add_function<Max>(layers, "ops.Maximum");
  add_function<Min>(layers, "ops.Minimum");
  add_function<FloorMod>(layers, "ops.Mod");
  add_function<Equal>(layers, "ops.Equal");
  add_function<NotEqual>(layers, "ops.NotEqual");
  add_function<Less>(layers, "ops.Less");
  add_function<LessEqual>(layers, "ops.LessEqual");
  add_function<Greater>(layers, "ops.Greater");
  add_function<GreaterEqual>(layers, "ops.GreaterEqual");
  add_function<And>(layers, "ops.LogicalAnd");
  add_function<Or>(layers, "ops.LogicalOr");
  add_function<Xor>(layers, "ops.LogicalXor");
  add_function<Not>(layers, "ops.LogicalNot");
  add_function<Neg>(layers, "ops.Negative");
  add_function<Abs>(layers, "ops.Abs ops.Absolute");
  add_function<Sign>(layers, "ops.Sign");
  add_function<Floor>(layers, "ops.Floor");
  add_function<Ceil>(layers, "ops.Ceil");
  add_function<Round>(layers, "ops.Round");
  add_function<Trunc>(layers, "ops.Trunc");
  add_function<Reciprocal>(layers, "ops.Reciprocal");
  add_function<Sqrt>(layers, "ops.Sqrt");
  add_function<Rsqrt>(layers, "ops.Rsqrt");
  add_function<Exp>(layers, "ops.Exp");
  add_function<Expm1>(layers, "ops.Expm1");
  add_function<Log>(layers, "ops.Log");
  add_function<Log1p>(layers, "ops.Log1p");
  add_function<Erf>(layers, "ops.Erf");
  add_function<Sin>(layers, "ops.Sin");
  add_function<Cos>(layers, "ops.Cos");
  add_function<Tan>(layers, "ops.Tan");
  add_function<Asin>(layers, "ops.Arcsin");
  add_function<Acos>(layers, "ops.Arccos");
  add_function<Atan>(layers, "ops.Arctan");
  add_function<Sinh>(layers, "ops.Sinh");
  add_function<Cosh>(layers, "ops.Cosh");
  add_function<Tanh>(layers, "ops.Tanh");
  add_layers<floor_divide>(layers, "ops.FloorDivide");
  add_layers<square_op>(layers, "ops.Square");
  add_layers<where_op>(layers, "ops.Where");
  add_layers<clip_op>(layers, "ops.Clip ops.ClipByValue");
  add_layers<cast_op>(layers, "ops.Cast ops.ConvertToTensor");
  add_layers<filled_like_op<0>>(layers, "ops.ZerosLike");
  add_layers<filled_like_op<1>>(layers, "ops.OnesLike");
  add_layers<named_activation>(layers,
                               "ops.HardSigmoid ops.HardSilu ops.HardTanh ops.LogSigmoid ops.Relu ops.Relu6 "
                               "ops.Selu ops.Sigmoid ops.Silu ops.Softplus ops.Softsign");
  add_layers<op_with_arguments>(layers, "ops.Elu ops.Gelu ops.LeakyRelu ops.LogSoftmax ops.Softmax");
  add_layers<reducing_op<Reduction::Sum>>(layers, "ops.Sum");
  add_layers<reducing_op<Reduction::Mean>>(layers, "ops.Mean");
  add_layers<reducing_op<Reduction::Max>>(layers, "ops.Amax ops.Max");
  add_layers<reducing_op<Reduction::Min>>(layers, "ops.Amin ops.Min");
  add_layers<reducing_op<Reduction::Product>>(layers, "ops.Prod");
  add_layers<reducing_op<Reduction::Any>>(layers, "ops.Any");
  add_layers<reducing_op<Reduction::All>>(layers, "ops.All");
  add_layers<spread_op>(layers, "ops.Std ops.Var ops.Variance");
  add_layers<position_op<kernels::argmax>>(layers, "ops.Argmax");
  add_layers<position_op<kernels::argmin>>(layers, "ops.Argmin");
  add_layers<cumsum_op>(layers, "ops.Cumsum");
  add_layers<get_item>(layers, "ops.GetItem");
  add_layers<reshape_op>(layers, "ops.Reshape");
  add_layers<transpose_op>(layers, "ops.Swapaxes ops.Transpose");
  add_layers<expand_op>(layers, "ops.ExpandDims");
  add_layers<squeeze_op>(layers, "ops.Squeeze");
  add_layers<concatenate_op>(layers, "ops.Concatenate");
  add_layers<stack_op>(layers, "ops.Stack");
  add_layers<broadcast_op>(layers, "ops.BroadcastTo");
  add_layers<stop_op>(layers, "ops.StopGradient");
  add_layers<flip_op>(layers, "ops.Flip");
  add_layers<tile_op>(layers, "ops.Tile");
  add_layers<repeat_op>(layers, "ops.Repeat");
  add_layers<split_op>(layers, "ops.Split");
  add_layers<pad_op>(layers, "ops.Pad");
  add_layers<matmul_op>(layers, "ops.Matmul");
  add_layers<einsum_op>(layers, "ops.Einsum");
  add_layers<take_op>(layers, "ops.Take");
}

}  // namespace tilesim::frontends
