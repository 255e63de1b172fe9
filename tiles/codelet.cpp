#include "tiles/codelet.hpp"

namespace tilesim::tiles {
namespace {

using Element = std::array<std::byte, 4>;

/// Calls `visit` with each row-major element's number and its place in the cell.
template <typename Visit>
void each_element(const Operand& operand, Visit visit) {
  Dims index = Dims::filled(operand.stored_extent.size(), 0);
  Index number = 0;
  do visit(number++, stored_position(operand.layout, operand.dtype, operand.stored_extent, index));
  while (advance(index, operand.stored_extent));
}

template <typename Wide>
std::vector<Wide> load(const Operand& operand) {
  std::vector<Wide> values(operand.box.elements());
  if (operand.layout == memory::Layout::Flat) {
    decode(operand.dtype, operand.bytes, std::ssize(values), values.data());
  } else {
    each_element(operand, [&](Index number, Index place) {
      Element element{};
      copy_element(operand.dtype, operand.bytes, place, element.data(), 0);
      decode(operand.dtype, element.data(), 1, &values[number]);
    });
  }
  return values;
}

template <typename Wide>
void save(const Operand& operand, std::span<const Wide> values) {
  ensure(std::ssize(values) == operand.box.elements(), "a codelet stores its whole cell");
  if (operand.layout == memory::Layout::Flat)
    return encode(operand.dtype, values.data(), std::ssize(values), operand.bytes);
  each_element(operand, [&](Index number, Index place) {
    Element element{};
    encode(operand.dtype, &values[number], 1, element.data());
    copy_element(operand.dtype, element.data(), 0, operand.bytes, place);
  });
}

}  // namespace

std::vector<float> Operand::floats() const { return load<float>(*this); }
std::vector<double> Operand::doubles() const { return load<double>(*this); }
void Operand::store(std::span<const float> values) const { save(*this, values); }
void Operand::store(std::span<const double> values) const { save(*this, values); }

}  // namespace tilesim::tiles
