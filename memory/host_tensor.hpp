#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/dims.hpp"
#include "memory/dtype.hpp"

namespace tilesim::memory {

struct TensorType {
  DType dtype = DType::Float32;
  Dims shape;

  Bytes bytes() const { return bytes_of(dtype, shape.product()); }
  bool operator==(const TensorType&) const = default;
};

/// "float16[2, 3]".
std::string to_string(const TensorType& type);

/// A row-major tensor in the host's memory: a feed, a weight's value or a fetched result.
struct HostTensor {
  DType dtype = DType::Float32;
  Dims shape;
  std::vector<std::byte> bytes;

  static HostTensor zeros(DType dtype, const Dims& shape);
  static HostTensor from_floats(DType dtype, const Dims& shape, std::span<const float> values);
  static HostTensor from_doubles(DType dtype, const Dims& shape, std::span<const double> values);

  TensorType type() const { return {dtype, shape}; }
  Index elements() const { return shape.product(); }
  std::vector<float> floats() const;
  std::vector<double> doubles() const;
  HostTensor as(DType other) const;
};

using NamedTensors = std::map<std::string, HostTensor>;

}  // namespace tilesim::memory
