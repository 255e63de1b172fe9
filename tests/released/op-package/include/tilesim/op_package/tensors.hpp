// The types of an implementation's arguments.
#pragma once

#include "description.hpp"

namespace tilesim::package {

/// As an input, it takes any data type, layout and memory. As an output, it is Flat in main memory.
class Tensor {
 public:
  static constexpr Signature kSignature{};

  /// One element of an output.
  class Reference {
   public:
    Reference(const Elements& elements, Idx element) : elements_(elements), element_(element) {}
    Reference(const Reference&) = default;
    ~Reference() = default;
    Reference& operator=(double value) {
      elements_.store(element_, value);
      return *this;
    }
    Reference& operator=(const Reference& other) { return *this = static_cast<double>(other); }
    operator double() const { return elements_.load(element_); }  // NOLINT(google-explicit-constructor)

   private:
    const Elements& elements_;
    Idx element_;
  };

  explicit Tensor(const Elements& elements) : elements_(elements) {
    const Shape& extents = shape();
    for (std::size_t back = 1; back <= extents.size(); ++back)
      dims_[back < 4 ? 4 - back : 0] *= extents[extents.size() - back];
  }

  DType dtype() const { return elements_.type.dtype; }
  Layout layout() const { return elements_.layout; }
  Memory memory() const { return elements_.memory; }
  const Shape& shape() const { return elements_.type.shape; }
  /// Where this part lies in the whole tensor, if the op was cut.
  const Shape& origin() const { return elements_.origin; }
  Idx size() const { return elements_.type.size(); }
  /// Batch, height, width or depth. Lower ranks gain leading 1s, and further axes join the batch.
  Idx dim(int axis) const { return dims_[axis]; }

  /// By row-major number, whatever the layout.
  double operator[](Idx element) const { return elements_.load(element); }
  Reference operator[](Idx element) { return {elements_, element}; }
  double operator()(Idx b, Idx h, Idx w, Idx d) const { return (*this)[number_of(b, h, w, d)]; }
  Reference operator()(Idx b, Idx h, Idx w, Idx d) { return (*this)[number_of(b, h, w, d)]; }

  /// The stored bytes, in the layout's order and with its padding.
  const std::byte* data() const { return elements_.bytes; }
  std::byte* data() { return elements_.bytes; }

 private:
  Idx number_of(Idx b, Idx h, Idx w, Idx d) const {
    return ((b * dims_[1] + h) * dims_[2] + w) * dims_[3] + d;
  }

  const Elements& elements_;
  Idx dims_[4]{1, 1, 1, 1};
};

/// Fixes the data type and the layout, and with `in_tcm` the memory.
template <DType element, Layout order, bool in_tcm>
class TypedTensor : public Tensor {
 public:
  static constexpr Signature kSignature{element, order, in_tcm ? std::optional(Memory::Tcm) : std::nullopt};
  using Tensor::Tensor;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare.
#define TILESIM_TENSOR_TYPES(dtype, flat, crouton)                   \
  using flat = TypedTensor<DType::dtype, Layout::Flat, false>;       \
  using flat##_TCM = TypedTensor<DType::dtype, Layout::Flat, true>;  \
  using crouton = TypedTensor<DType::dtype, Layout::Crouton, false>; \
  using crouton##_TCM = TypedTensor<DType::dtype, Layout::Crouton, true>
// NOLINTEND(bugprone-macro-parentheses)

TILESIM_TENSOR_TYPES(Float32, PlainFloatTensor, F32CroutonTensor);
TILESIM_TENSOR_TYPES(Float16, PlainFloat16Tensor, F16CroutonTensor);
TILESIM_TENSOR_TYPES(BFloat16, PlainBFloat16Tensor, BF16CroutonTensor);
TILESIM_TENSOR_TYPES(Int32, Int32Tensor, Int32CroutonTensor);
TILESIM_TENSOR_TYPES(Int8, QuantUint8Tensor, QUint8CroutonTensor);

#undef TILESIM_TENSOR_TYPES

}  // namespace tilesim::package
