#include "graph/window.hpp"

#include "graph/layer.hpp"

namespace tilesim::graph {

Index Slide::output_extent(Index input_extent) const {
  if (size < 1 || stride < 1 || dilation < 1) refuse("a kernel's size, stride and dilation must be positive");
  const Index padded = checked_add(input_extent, checked_add(pad_before, pad_after));
  if (padded <= checked_mul(size - 1, dilation)) {
    refuse("a kernel that spans {} does not fit an input of {}, padding included", reach(), padded);
  }
  return (padded - reach()) / stride + 1;
}

Slide Slide::with_same_padding(Index input_extent) const {
  const Index covered =
      checked_add((input_extent - 1) / stride * stride + 1, checked_mul(size - 1, dilation));
  const Index padding = std::max<Index>(0, covered - input_extent);
  return {size, stride, dilation, padding / 2, padding - padding / 2};
}

Slide::Part Slide::part(Index input_extent, Index first, Index count) const {
  const Index begin = first_input(first);
  const Index end = first_input(first + count - 1) + reach();
  // A part that lies wholly in the padding keeps one element, which negative padding then hides.
  const Index inside_begin = std::clamp<Index>(begin, 0, input_extent - 1);
  const Index inside_end = std::clamp(end, inside_begin + 1, input_extent);
  return {inside_begin,
          inside_end - inside_begin,
          {size, stride, dilation, inside_begin - begin, end - inside_end}};
}

Window with_layer_padding(Window window, const LayerCall& call, const Dims& image) {
  if (image.size() != 4)
    refuse("expected an image [batch, height, width, channels], found the shape {}", to_string(image));
  if (call.argument("padding").kind == Argument::Kind::Text) {
    if (call.choice("padding", {"valid", "same"}) == 0) return window;
    return {window[0].with_same_padding(image[1]), window[1].with_same_padding(image[2])};
  }
  const std::vector<std::vector<Index>> sides = call.table("padding");
  const auto is_pair = [](const std::vector<Index>& row) {
    return row.size() == 2 && row[0] >= 0 && row[1] >= 0;
  };
  if (sides.size() != 2 || !std::ranges::all_of(sides, is_pair)) {
    call.reject("padding", "expected valid, same or [[top, bottom], [left, right]], with no negative side");
  }
  for (int axis = 0; axis < 2; ++axis) {
    window[axis].pad_before = sides[axis][0];
    window[axis].pad_after = sides[axis][1];
  }
  return window;
}

}  // namespace tilesim::graph
