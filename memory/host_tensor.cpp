#include "memory/host_tensor.hpp"

namespace tilesim::memory {
namespace {

template <typename Wide>
HostTensor encoded(DType dtype, const Dims& shape, std::span<const Wide> values) {
  ensure(std::ssize(values) == shape.product(), "a tensor has as many values as its shape");
  HostTensor tensor = HostTensor::zeros(dtype, shape);
  encode(dtype, values.data(), std::ssize(values), tensor.bytes.data());
  return tensor;
}

template <typename Wide>
std::vector<Wide> decoded(const HostTensor& tensor) {
  std::vector<Wide> values(tensor.elements());
  decode(tensor.dtype, tensor.bytes.data(), std::ssize(values), values.data());
  return values;
}

}  // namespace

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + tilesim::to_string(type.shape);
}

HostTensor HostTensor::zeros(DType dtype, const Dims& shape) {
  return {dtype, shape, std::vector<std::byte>(bytes_of(dtype, shape.product()))};
}

HostTensor HostTensor::from_floats(DType dtype, const Dims& shape, std::span<const float> values) {
  return encoded(dtype, shape, values);
}

HostTensor HostTensor::from_doubles(DType dtype, const Dims& shape, std::span<const double> values) {
  return encoded(dtype, shape, values);
}

std::vector<float> HostTensor::floats() const { return decoded<float>(*this); }

std::vector<double> HostTensor::doubles() const { return decoded<double>(*this); }

HostTensor HostTensor::as(DType other) const {
  return other == dtype ? *this : from_floats(other, shape, floats());
}

}  // namespace tilesim::memory
