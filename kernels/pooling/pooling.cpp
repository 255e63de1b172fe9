#include "kernels/pooling/pooling.hpp"

#include "graph/program_builder.hpp"
#include "kernels/pooling/codelets.hpp"

namespace tilesim::kernels {
namespace {

Dims pooled_shape(const PoolSpec& spec) {
  return {spec.image[0], spec.window[0].output_extent(spec.image[1]),
          spec.window[1].output_extent(spec.image[2]), spec.image[3]};
}

/// The same tiles, with each cut of height and width replaced by convert(axis, cut), over `shape`.
template <typename Convert>
Mapping with_spatial_cuts(Mapping mapping, const Dims& shape, Convert convert) {
  for (const int axis : {1, 2}) {
    memory::AxisCuts cuts = mapping.grid.cuts(axis);
    for (memory::Cut& cut : cuts) cut = convert(axis, cut);
    mapping.grid = mapping.grid.with_axis(axis, shape[axis], cuts);
  }
  return mapping;
}

/// The part of the image that each cell of windows reads. The codelets skip the padding, so it is not held.
Mapping halos_of(const Mapping& windows, const PoolSpec& spec) {
  return with_spatial_cuts(windows, spec.image, [&](int axis, const memory::Cut& cut) {
    const Slide& slide = spec.window[axis - 1];
    const Index begin = std::clamp<Index>(slide.first_input(cut.begin), 0, spec.image[axis] - 1);
    const Index end = std::clamp(slide.first_input(cut.end - 1) + slide.reach(), begin + 1, spec.image[axis]);
    return memory::Cut{begin, end, cut.tile};
  });
}

/// The windows that may touch an interval of the image; at least one.
memory::Cut windows_over(const Slide& slide, Index windows, const memory::Cut& cut) {
  const Index first =
      std::min(windows - 1,
               ceil_div(std::max<Index>(0, cut.begin + slide.pad_before - slide.reach() + 1), slide.stride));
  const Index last = std::clamp((cut.end - 1 + slide.pad_before) / slide.stride, first, windows - 1);
  return {first, last + 1, cut.tile};
}

/// The pooling that gives one box of windows, and the part of the image that it takes.
std::pair<PoolSpec, Box> part_for(PoolSpec spec, const Box& windows) {
  Box read = windows;
  for (const int axis : {1, 2}) {
    const Slide::Part part =
        spec.window[axis - 1].part(spec.image[axis], windows.origin[axis], windows.extent[axis]);
    read.origin[axis] = part.input_begin;
    read.extent[axis] = part.input_extent;
    spec.window[axis - 1] = part.slide;
  }
  spec.image = read.extent;
  return {spec, read};
}

/// Takes the windows' gradients, and for max pooling the image. Gives one box of the image's gradient.
class PoolGradient : public Op {
 public:
  PoolGradient(const PoolSpec& spec, const Box& box) : spec_(spec), box_(box) {}

  std::string name() const override { return spec_.name() + "_gradient"; }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, box_.extent}}; }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(inputs[0].shape.product(), spec_.taps());
  }

  std::optional<Strip> strip(const Types& inputs, const Box& box) const override {
    Box windows = box;
    for (const int axis : {1, 2}) {
      const memory::Cut cut = windows_for(axis, inputs[0].shape, {box.origin[axis], box.end(axis)});
      windows.origin[axis] = cut.begin;
      windows.extent[axis] = cut.size();
    }
    const auto [part, read] = part_for(spec_, windows);
    Box within = box;
    for (int axis = 0; axis < box.rank(); ++axis)
      within.origin[axis] += box_.origin[axis] - read.origin[axis];
    Strip result{std::make_shared<PoolGradient>(part, within), {windows, read}};
    result.inputs.resize(inputs.size());
    return result;
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Value& dy = lowering.inputs[0];
    const Mapping cells = builder.spread(lowering.outputs[0]);
    const Mapping windows = with_spatial_cuts(cells, dy.shape(), [&](int axis, const memory::Cut& cut) {
      return windows_for(axis, dy.shape(), cut);
    });
    std::vector<Need> needs{{dy, windows}};
    if (spec_.pooling == Pooling::Max) needs.push_back({lowering.inputs[1], halos_of(windows, spec_)});
    const std::vector<VariableId> sources = builder.gather(needs);
    const VariableId dx = builder.add_variable(name(), dy.dtype(), cells, Category::Activations);
    builder.compute(pool_gradient_codelet(spec_, box_.origin), sources, {dx});
    return {builder.value_of(dx)};
  }

 private:
  memory::Cut windows_for(int axis, const Dims& windows, const memory::Cut& cut) const {
    const Index shift = box_.origin[axis];
    return windows_over(spec_.window[axis - 1], windows[axis],
                        {cut.begin + shift, cut.end + shift, cut.tile});
  }

  PoolSpec spec_;
  Box box_;
};

class Pool : public Op {
 public:
  bool works_on_croutons() const override { return true; }
  explicit Pool(const PoolSpec& spec) : spec_(spec) {}

  std::string name() const override { return spec_.name(); }

  Types infer(const Types& inputs) const override {
    if (inputs[0].shape.size() != 4 || !is_float(inputs[0].dtype)) {
      refuse("{} takes floats of shape [batch, height, width, channels], not {}", name(),
             to_string(inputs[0]));
    }
    for (const Slide& slide : spec_.window) {
      if (std::max(slide.pad_before, slide.pad_after) < slide.reach()) continue;
      refuse("{} has windows that lie wholly in its padding of {} and {}", name(), slide.pad_before,
             slide.pad_after);
    }
    return {{inputs[0].dtype, pooled_shape(spec_)}};
  }

  Index flops(const Types& /*inputs*/, const Types& outputs) const override {
    return checked_mul(outputs[0].shape.product(), spec_.taps());
  }

  Tensors gradient(const Backward& backward) const override {
    Tensors inputs{backward.output_gradients[0]};
    if (spec_.pooling == Pooling::Max) inputs.push_back(backward.inputs[0]);
    return {emit<PoolGradient>(inputs, spec_, Box::whole(spec_.image))};
  }

  std::optional<Strip> strip(const Types& /*inputs*/, const Box& box) const override {
    const auto [part, read] = part_for(spec_, box);
    return Strip{std::make_shared<Pool>(part), {read}};
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Mapping windows = builder.spread(lowering.outputs[0]);
    const std::vector<VariableId> sources = builder.gather({{lowering.inputs[0], halos_of(windows, spec_)}});
    const VariableId y =
        builder.add_variable(name(), lowering.outputs[0].dtype, windows, Category::Activations);
    builder.compute(pool_codelet(spec_), sources, {y});
    return {builder.value_of(y)};
  }

 private:
  PoolSpec spec_;
};

}  // namespace

Tensor max_pool2d(Tensor x, const Window& window) {
  return emit<Pool>({x}, PoolSpec{Pooling::Max, window, x.shape()});
}

Tensor avg_pool2d(Tensor x, const Window& window, bool count_padding) {
  return emit<Pool>(
      {x}, PoolSpec{count_padding ? Pooling::AverageWithPadding : Pooling::Average, window, x.shape()});
}

}  // namespace tilesim::kernels
