#include "tiles/codelet.hpp"

namespace tilesim::tiles {
namespace {

/// Calls `visit` with each row-major element's number and its bytes.
template <typename Visit>
void each_element(const Operand& operand, Visit visit) {
  const Bytes size = memory::bytes_of(operand.dtype);
  Dims index = Dims::filled(operand.stored_extent.size(), 0);
  Index number = 0;
  do
    visit(number++, operand.bytes +
                        size * stored_position(operand.layout, operand.dtype, operand.stored_extent, index));
  while (advance(index, operand.stored_extent));
}

template <typename Wide>
std::vector<Wide> load(const Operand& operand) {
  std::vector<Wide> values(operand.box.elements());
  if (operand.layout == memory::Layout::Flat) {
    decode(operand.dtype, operand.bytes, std::ssize(values), values.data());
  } else {
    each_element(operand,
                 [&](Index number, const std::byte* at) { decode(operand.dtype, at, 1, &values[number]); });
  }
  return values;
}

template <typename Wide>
void save(const Operand& operand, std::span<const Wide> values) {
  ensure(std::ssize(values) == operand.box.elements(), "a codelet stores its whole cell");
  if (operand.layout == memory::Layout::Flat)
    return encode(operand.dtype, values.data(), std::ssize(values), operand.bytes);
  each_element(operand, [&](Index number, std::byte* at) { encode(operand.dtype, &values[number], 1, at); });
}

}  // namespace

std::vector<float> Operand::floats() const { return load<float>(*this); }
std::vector<double> Operand::doubles() const { return load<double>(*this); }
void Operand::store(std::span<const float> values) const { save(*this, values); }
void Operand::store(std::span<const double> values) const { save(*this, values); }

}  // namespace tilesim::tiles
