#include "sim/runtime/rows.hpp"

namespace tilesim::sim {

using memory::HostTensor;

HostTensor take_rows(const HostTensor& tensor, Index first, Index count) {
  if (tensor.shape.empty() || tensor.elements() == 0) return tensor;
  HostTensor rows = HostTensor::zeros(tensor.dtype, tensor.shape.with(0, count));
  const Index row_bytes = std::ssize(tensor.bytes) / tensor.shape[0];
  for (Index row = 0; row < count; ++row) {
    std::copy_n(tensor.bytes.begin() + (first + row) % tensor.shape[0] * row_bytes, row_bytes,
                rows.bytes.begin() + row * row_bytes);
  }
  return rows;
}

Dims shape_of_micro_batches(Dims shape, Index micro_batches) {
  if (!shape.empty()) shape[0] = checked_mul(shape[0], micro_batches);
  return shape;
}

void add_micro_batch(HostTensor& results, const HostTensor& next, Index turn) {
  if (turn == 0) {
    results = next;
  } else if (next.shape.empty()) {
    const double before = results.doubles().front();
    const double mean = before + (next.doubles().front() - before) / static_cast<double>(turn + 1);
    results = HostTensor::from_doubles(memory::DType::Float32, {}, {&mean, 1});
  } else {
    results.shape[0] += next.shape[0];
    results.bytes.insert(results.bytes.end(), next.bytes.begin(), next.bytes.end());
  }
}

}  // namespace tilesim::sim
