#include "kernels/product/product.hpp"
#include "kernels/product/product_op.hpp"
#include "kernels/views/sliding.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// The input channels of the groups that some filters belong to. None unless those lie in one group, or make
/// whole groups.
auto channels_of_groups(Index filters, Index channels) {
  return [=](Interval cut) {
    const Index first = cut.begin / filters;
    const Index groups = (cut.end() - 1) / filters - first + 1;
    return Interval{first * channels, groups == 1 || groups * filters == cut.extent ? groups * channels : 0};
  };
}

/// Without a window, pixels are just rows, and can be shared out more evenly.
Dims pixel_axes(const Value& image, const Window& window) {
  const Dims pixels = image.shape().sub(0, 3);
  return window == Window{} ? Dims{pixels.product(), 1, 1} : pixels;
}

/// Where one tap or one output strides over the image, the elements between are never read, and so never
/// sent.
void skip_unread(Value& x, Window& window) {
  for (int axis = 0; axis < 2; ++axis) {
    Slide& slide = window[axis];
    const Index outputs = slide.output_extent(x.shape()[axis + 1]);
    if (slide.pad_before != 0 || (slide.size > 1 && outputs > 1)) continue;
    const Index step = slide.size == 1 ? slide.stride : slide.dilation;
    const Index wanted = slide.size * outputs;
    const Index present = std::min(wanted, ceil_div(x.shape()[axis + 1], step));
    x = x.sliced(axis + 1, 0, present, step);
    slide = {slide.size, 1, 1, 0, wanted - present};
  }
}

/// The kernel's gradient, from x and the output's gradient. It is a convolution of x by that gradient, with
/// the batch as its channels.
class KernelGradient : public ProductOp {
 public:
  KernelGradient(const Window& window, Index groups) : window_(window), groups_(groups) {}
  std::string name() const override { return "conv2d_kernel_gradient"; }
  void describe(Fingerprint& print) const override { ProductOp::describe(print.add(window_, groups_)); }

 private:
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<KernelGradient>(*this); }

  Dims output_shape(const Dims& x, const Dims& dy) const override {
    return {window_[0].size, window_[1].size, x[3] / groups_, dy[3]};
  }

  Canonical canonical(const Value& x, const Value& dy, const Reshaper& reshape) const override {
    const auto grouped = [&](const Value& image) {
      return reshape(image, pixel_axes(image, window_).joined({groups_, image.shape()[3] / groups_}));
    };
    Canonical form{
        grouped(x).transposed({4, 1, 2, 3, 0}), grouped(dy).transposed({1, 2, 0, 3, 4}), {}, {1, 2, 0, 3, 4}};
    if (window_ == Window{}) return form;
    for (int axis = 0; axis < 2; ++axis) {
      const Slide& forward = window_[axis];
      Slide& slide = form.window[axis];
      slide = {dy.shape()[axis + 1], forward.dilation, forward.stride, forward.pad_before};
      slide.pad_after = slide.first_input(forward.size - 1) + slide.reach() - x.shape()[axis + 1];
    }
    skip_unread(form.x, form.window);
    return form;
  }

  /// The summed axes are the batch and the rows of dy.
  void map_operands(const Dims& x, const Dims& dy, IterationSpace& space) const override {
    space.keep_whole(0).keep_whole(1);
    for (const Index extent : {dy[0], dy[1]}) space.axes.push_back({extent, IterationAxis::Kind::Reduction});
    space.inputs[0] = {{4}, {5, sliding(window_[0], x[1])}, {}, {2}};
    space.inputs[1] = {{4}, {5}, {}, {3}};
    if (groups_ == 1) return;
    space.keep_whole(2).axes[3].grain = dy[3] / groups_;
    space.inputs[0][3] = {3, channels_of_groups(dy[3] / groups_, x[3] / groups_)};
  }

  std::shared_ptr<ProductOp> product_for(const Dims& x, const Dims& dy, const Box& box) const override {
    return std::make_shared<KernelGradient>(
        Window{window_[0].part(x[1], box.origin[5], box.extent[5]).slide, window_[1]},
        ceil_div(box.extent[3], dy[3] / groups_));
  }

  Window window_;
  Index groups_;
};

class Convolution : public ProductOp {
 public:
  Convolution(const Window& window, Index groups) : window_(window), groups_(groups) {}
  std::string name() const override { return "conv2d"; }
  void describe(Fingerprint& print) const override { ProductOp::describe(print.add(window_, groups_)); }

  /// The matrix unit takes images only in its own layouts; the vector unit, flat ones.
  std::vector<Form> forms(const Planning& planning) const override {
    const tiles::TileSpec& tile = planning.target.tiles;
    const tiles::MatrixMode* mode =
        find_matrix_mode(tile, planning.inputs[0].dtype, planning.options.partials);
    std::vector<Form> forms;
    for (const memory::Layout layout :
         mode != nullptr ? tile.matrix.layouts : std::vector{memory::Layout::Flat}) {
      Form form{std::string(name_of(layout)), std::vector<OperandForm>(planning.inputs.size()), {{layout}}};
      for (std::size_t i = 2; i < form.inputs.size(); ++i) {
        if (planning.inputs[i].shape == planning.outputs[0].shape) form.inputs[i].layout = layout;
      }
      // The copy that unfolds an image of few channels reads any layout.
      const bool unfolds = mode != nullptr && planning.inputs[0].shape[3] < mode->block_in &&
                           window_[0].size * window_[1].size > 1;
      form.inputs[0].layout = unfolds ? std::nullopt : std::optional(layout);
      forms.push_back(std::move(form));
    }
    return forms;
  }

  Tensors gradient(const Backward& pass) const override {
    const Tensor x = pass.inputs[0];
    const Tensor dy = pass.output_gradients[0];
    return {
        pass.wanted[0] ? conv2d_input_gradient(dy, pass.inputs[1], window_, groups_, x.shape()) : Tensor{},
        pass.wanted[1] ? emit<KernelGradient>({x, dy}, window_, groups_) : Tensor{}};
  }

 private:
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<Convolution>(*this); }

  Dims output_shape(const Dims& x, const Dims& kernel) const override {
    if (x.size() != 4 || kernel.size() != 4 || groups_ < 1 || kernel[2] * groups_ != x[3] ||
        kernel[3] % groups_ != 0 || kernel[0] != window_[0].size || kernel[1] != window_[1].size) {
      refuse("cannot convolve the image {} with the kernel {} in {} group(s)", to_string(x),
             to_string(kernel), groups_);
    }
    return {x[0], window_[0].output_extent(x[1]), window_[1].output_extent(x[2]), kernel[3]};
  }

  Canonical canonical(const Value& x, const Value& kernel, const Reshaper& reshape) const override {
    const Dims& k = kernel.shape();
    Canonical form{reshape(x, pixel_axes(x, window_).joined({groups_, k[2]})),
                   reshape(kernel, {k[0], k[1], k[2], groups_, k[3] / groups_}), window_};
    skip_unread(form.x, form.window);
    return form;
  }

  void map_operands(const Dims& x, const Dims& kernel, IterationSpace& space) const override {
    space.inputs[0] = {{0}, {1, sliding(window_[0], x[1])}, {2, sliding(window_[1], x[2])}, {}};
    space.inputs[1] = {{}, {}, {}, {3}};
    if (groups_ > 1) {
      space.inputs[0][3] = {3, channels_of_groups(kernel[3] / groups_, kernel[2])};
      return;
    }
    space.axes.push_back({x[3], IterationAxis::Kind::Reduction});
    space.inputs[0][3] = space.inputs[1][2] = {4};
  }

  std::shared_ptr<ProductOp> product_for(const Dims& x, const Dims& kernel, const Box& box) const override {
    return std::make_shared<Convolution>(Window{window_[0].part(x[1], box.origin[1], box.extent[1]).slide,
                                                window_[1].part(x[2], box.origin[2], box.extent[2]).slide},
                                         ceil_div(box.extent[3], kernel[3] / groups_));
  }

  Window window_;
  Index groups_;
};

class TransposedPhase : public Convolution {
 public:
  using Convolution::Convolution;

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(2 * inputs[0].shape.sub(0, 3).product(), inputs[1].shape.product());
  }
};

}  // namespace

Tensor conv2d_phase(Tensor x, Tensor kernel, const Window& window, Index groups) {
  return emit<TransposedPhase>({x, kernel}, window, groups);
}

Tensor conv2d(Tensor x, Tensor kernel, const Window& window, Index groups) {
  return emit<Convolution>({x, kernel}, window, groups);
}

}  // namespace tilesim::kernels
