#include "sim/runtime/divided.hpp"

namespace tilesim::sim {
namespace {

/// Calls visit(byte in the part, byte in the whole, size) for each of the part's elements that is no padding.
template <typename Visit>
void for_each_element(const memory::HostTensor& part, const graph::Divided& divided, int copy, Visit visit) {
  const Index elements = divided.whole.product();
  const Bytes size = bytes_of(part.dtype, 1);
  const std::vector innermost_first(divided.divisions.rbegin(), divided.divisions.rend());
  for (Index own = 0; own < std::ssize(part.bytes) / size; ++own) {
    Index place = own;
    for (const auto& [block, parts, stride] : innermost_first)
      place = (place / block * parts + copy / stride % parts) * block + place % block;
    if (place < elements) visit(own * size, place * size, size);
  }
}

}  // namespace

memory::HostTensor part_for(const memory::HostTensor& whole, const graph::Divided& divided, const Dims& shape,
                            int copy) {
  if (divided.divisions.empty()) return whole;
  auto part = memory::HostTensor::zeros(whole.dtype, shape);
  for_each_element(part, divided, copy, [&](Bytes own, Bytes place, Bytes size) {
    std::copy_n(whole.bytes.begin() + place, size, part.bytes.begin() + own);
  });
  return part;
}

memory::HostTensor join_parts(std::span<const memory::HostTensor> parts, const graph::Divided& divided,
                              int first) {
  if (divided.divisions.empty()) return parts.front();
  auto whole = memory::HostTensor::zeros(parts.front().dtype, divided.whole);
  for (int number = static_cast<int>(parts.size()) - 1; number >= 0; --number) {
    for_each_element(parts[number], divided, first + number, [&](Bytes own, Bytes place, Bytes size) {
      std::copy_n(parts[number].bytes.begin() + own, size, whole.bytes.begin() + place);
    });
  }
  return whole;
}

}  // namespace tilesim::sim
