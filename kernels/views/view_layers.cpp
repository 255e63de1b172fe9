#include <limits>

#include "graph/layer.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Index batch_of(Tensor x) {
  if (x.rank() == 0) refuse("expected a tensor with a batch axis, found a scalar");
  return x.shape()[0];
}

void require_one_of(const LayerCall& call, const std::string& key, const std::string& other) {
  if (call.has(key) == call.has(other)) refuse("give either '{}' or '{}'", key, other);
}

Tensors build_reshape(const LayerCall& call) {
  require_one_of(call, "target_shape", "shape");
  const Tensor x = call.input();
  return {reshape(x, call.has("shape") ? call.integers("shape")
                                       : call.integers("target_shape").inserted(0, batch_of(x)))};
}

Tensors build_transpose(const LayerCall& call) {
  require_one_of(call, "perm", "dims");
  return {transpose(call.input(),
                    call.has("perm") ? call.integers("perm") : call.integers("dims").inserted(0, 0))};
}

Tensors build_slice(const LayerCall& call) {
  Tensor x = call.input();
  const Dims begin = call.integers("begin");
  const Dims size = call.integers("size");
  const Dims strides = call.has("strides") ? call.integers("strides") : Dims::filled(x.rank(), 1);
  for (const auto& [key, list] :
       {std::pair("begin", begin), std::pair("size", size), std::pair("strides", strides)}) {
    if (list.size() != x.rank())
      call.reject(key, fmt::format("expected a number for each axis of {}", to_string(x.shape())));
  }
  for (int axis = 0; axis < begin.size(); ++axis) {
    const Index extent = x.shape()[axis];
    const Index start = begin[axis] < 0 ? begin[axis] + extent : begin[axis];
    const Index step = strides[axis];
    if (step == 0) call.reject("strides", "a stride may not be 0");
    const Index to_the_end = (step > 0 ? extent - 1 - start : -start) / step + 1;
    const Index count = size[axis] == -1 ? to_the_end : size[axis];
    if (count < 1) call.reject("size", fmt::format("axis {} would be empty", axis));
    x = slice(x, axis, start, count, step);
  }
  return {x};
}

Tensors build_pad(const LayerCall& call) {
  Dims before;
  Dims after;
  for (const std::vector<Index>& sides : call.table("paddings")) {
    if (sides.size() != 2) call.reject("paddings", "expected [before, after] for each axis");
    before.push_back(sides[0]);
    after.push_back(sides[1]);
  }
  return {pad(call.input(), before, after, call.number("constant_values"))};
}

Tensors build_zero_padding(const LayerCall& call) {
  const Argument& given = call.argument("padding");
  std::vector<std::vector<Index>> sides;
  if (!given.items.empty() && given.items[0].kind == Argument::Kind::List) {
    sides = call.table("padding");
  } else {
    for (const Index side : call.integers("padding")) sides.push_back({side, side});
    if (sides.size() == 1) sides.push_back(sides[0]);
  }
  if (sides.size() != 2 || sides[0].size() != 2 || sides[1].size() != 2) {
    call.reject("padding", "expected one number, two, or [[top, bottom], [left, right]]");
  }
  return {pad(call.input(), {0, sides[0][0], sides[1][0], 0}, {0, sides[0][1], sides[1][1], 0})};
}

const RegisterLayer kReshape({"reshape",
                              {},
                              "The same elements in another shape; one size may be -1",
                              1,
                              1,
                              {{"target_shape", "none", "the shape without the batch axis"},
                               {"shape", "none", "or the whole shape"}},
                              build_reshape});
const RegisterLayer kFlatten(
    {"flatten", {}, "One row for each batch entry", 1, 1, {}, [](const LayerCall& call) {
       return Tensors{reshape(call.input(), {batch_of(call.input()), -1})};
     }});
const RegisterLayer kTranspose({"transpose",
                                {"Permute"},
                                "Reorders the axes",
                                1,
                                1,
                                {{"perm", "none", "the new order of all axes"},
                                 {"dims", "none", "or of those after the batch, from 1"}},
                                build_transpose});
const RegisterLayer kSlice({"slice",
                            {},
                            "A part of a tensor",
                            1,
                            1,
                            {{"begin", "", "the first index on each axis"},
                             {"size", "", "the number of elements on each axis; -1 for the rest"},
                             {"strides", "none", "the step on each axis"}},
                            build_slice});
const RegisterLayer kConcat({"concat",
                             {"Concatenate"},
                             "Joins tensors along an axis",
                             1,
                             std::numeric_limits<int>::max(),
                             {{"axis", "-1", "the axis that grows"}},
                             [](const LayerCall& call) {
                               return Tensors{concat(call.inputs, call.integer("axis"))};
                             }});
const RegisterLayer kPad({"pad",
                          {},
                          "Surrounds a tensor with a constant",
                          1,
                          1,
                          {{"paddings", "", "[before, after] for each axis"},
                           {"constant_values", "0", "the constant"}},
                          build_pad});
const RegisterLayer kZeroPadding({"zero_padding2d",
                                  {},
                                  "Surrounds an image with zeros",
                                  1,
                                  1,
                                  {{"padding", "1", "one number, two, or [[top, bottom], [left, right]]"}},
                                  build_zero_padding});
const RegisterLayer kIdentity(
    {"identity", {}, "Its input, under a new name", 1, 1, {}, [](const LayerCall& call) {
       return call.inputs;
     }});
const RegisterLayer kStopGradient(
    {"stop_gradient", {}, "Its input, with no gradient", 1, 1, {}, [](const LayerCall& call) {
       return Tensors{stop_gradient(call.input())};
     }});

}  // namespace
}  // namespace tilesim::kernels
