#include "kernels/pooling/pooling.hpp"

#include "graph/program_builder.hpp"
#include "kernels/pooling/codelets.hpp"
#include "kernels/views/sliding.hpp"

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
  void describe(Fingerprint& print) const override { print.add(spec_, box_); }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, box_.extent}}; }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(inputs[0].shape.product(), spec_.taps());
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    IterationSpace space = IterationSpace::elementwise(box_.extent, {});
    space.inputs.assign(inputs.size(), space.outputs[0]);
    for (const int axis : {1, 2}) {
      const auto windows = [op = *this, axis, dy = inputs[0].shape](Interval image) {
        const memory::Cut cut = op.windows_for(axis, dy, {image.begin, image.end()});
        return Interval{cut.begin, cut.size()};
      };
      space.inputs[0][axis].window = windows;
      if (inputs.size() == 1) continue;
      space.inputs[1][axis].window = [windows, read = sliding(spec_.window[axis - 1], spec_.image[axis])](
                                         Interval image) { return read(windows(image)); };
    }
    return space;
  }

  OpPtr part(const Types& inputs, const Part& part) const override {
    const auto [spec, read] =
        part_for(spec_, IterationSpace::box_of(space(inputs)->inputs[0], inputs[0].shape, part.box));
    Box within = part.box;
    for (int axis = 0; axis < within.rank(); ++axis)
      within.origin[axis] += box_.origin[axis] - read.origin[axis];
    return std::make_shared<PoolGradient>(spec, within);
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
  void describe(Fingerprint& print) const override { print.add(spec_); }

  Types infer(const Types& inputs) const override {
    if (inputs[0].shape.size() != 4 || !(is_float(inputs[0].dtype) || is_narrow(inputs[0].dtype))) {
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

  std::optional<IterationSpace> space(const Types& /*inputs*/) const override {
    IterationSpace space = IterationSpace::elementwise(pooled_shape(spec_), {});
    space.inputs = space.outputs;
    for (const int axis : {1, 2})
      space.inputs[0][axis].window = sliding(spec_.window[axis - 1], spec_.image[axis]);
    return space;
  }

  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    return std::make_shared<Pool>(part_for(spec_, part.box).first);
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
