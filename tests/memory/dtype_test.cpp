#include "memory/dtype.hpp"

#include <catch2/catch.hpp>

#include "memory/copier.hpp"

namespace tilesim::memory {
namespace {

std::vector<double> as_held(DType type, const std::vector<double>& values) {
  return HostTensor::from_doubles(type, {std::ssize(values)}, values).doubles();
}

TEST_CASE("narrow integers saturate, and two of four bits share a byte") {
  CHECK(as_held(DType::Int8, {-200, -3, 200}) == std::vector<double>{-128, -3, 127});
  CHECK(as_held(DType::UInt16, {-1, 40000, 1e6}) == std::vector<double>{0, 40000, 65535});
  CHECK(as_held(DType::Int4, {-9, -1, 9}) == std::vector<double>{-8, -1, 7});
  CHECK(HostTensor::from_doubles(DType::UInt4, {3}, std::vector<double>{1, 2, 99}).bytes ==
        std::vector{std::byte{0x21}, std::byte{0x0F}});
}

// The formats are those of "FP8 Formats for Deep Learning" (Micikevicius et al., 2022), table 1.
TEST_CASE("8-bit floats round to the nearest even, and saturate") {
  CHECK(as_held(DType::Float8, {1e4, -17, 19, 0x1p-9, 0x1p-10, 15.6}) ==
        std::vector<double>{448, -16, 20, 0x1p-9, 0, 16});
  CHECK(as_held(DType::Float8E5M2, {1e9, 0x1p-16, 9, 11}) == std::vector<double>{57344, 0x1p-16, 8, 12});
  CHECK(HostTensor::from_doubles(DType::Float8, {1}, std::vector{1.0}).bytes[0] == std::byte{0x38});
}

TEST_CASE("a view of 4-bit elements is copied across the halves of bytes") {
  HostTensor from =
      HostTensor::from_doubles(DType::Int4, {3, 3}, std::vector<double>{0, 1, 2, 3, 4, 5, 6, 7, -8});
  HostTensor to = HostTensor::zeros(DType::Int4, {3, 3});
  copy_view(Cells::of(from, from.shape), View::dense(from.shape).transposed({1, 0}), Cells::of(to, to.shape),
            Box::whole(to.shape));
  CHECK(to.doubles() == std::vector<double>{0, 3, 6, 1, 4, 7, 2, 5, -8});
}

}  // namespace
}  // namespace tilesim::memory
