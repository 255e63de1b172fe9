#include "frontends/npy.hpp"

#include <catch2/catch.hpp>

namespace tilesim::sim {
namespace {

using Catch::Contains;
using memory::DType;

template <typename Element>
std::string npy_file(const std::string& descr, const char* fortran, const char* shape,
                     const std::vector<Element>& data) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran, shape);
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(data.data()), data.size() * sizeof(Element));
}

TEST_CASE(".npy files of the common types and orders load") {
  const memory::HostTensor fortran =
      frontends::decode_npy(npy_file<double>("<f8", "True", "(2, 3)", {1, 4, 2, 5, 3, 6}));
  CHECK(fortran.type() == memory::TensorType{DType::Float32, {2, 3}});
  CHECK(fortran.floats() == std::vector<float>{1, 2, 3, 4, 5, 6});
  CHECK(frontends::decode_npy(npy_file<std::int64_t>("<i8", "False", "()", {-7})).doubles() ==
        std::vector{-7.0});
  CHECK(frontends::decode_npy(npy_file<std::uint8_t>(">u2", "False", "(1,)", {1, 2})).doubles() ==
        std::vector{258.0});
  CHECK(frontends::decode_npy(npy_file<std::uint16_t>("<f2", "False", "(1,)", {0x3E00})).doubles() ==
        std::vector{1.5});
  CHECK(frontends::decode_npy(npy_file<float>("<f4", "False", "(0, 3)", {})).shape == Dims{0, 3});
}

TEST_CASE("a faulty .npy file is refused") {
  const std::string whole = npy_file<float>("<f4", "False", "(2,)", {1, 2});
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_THROWS_AS(frontends::decode_npy(whole.substr(0, size)), InputError);
  CHECK_THROWS_WITH(frontends::decode_npy(whole + "x"), Contains("follow"));
  CHECK_THROWS_WITH(frontends::decode_npy(npy_file<float>("<f4", "False", "(1000000000000,)", {1})),
                    Contains("truncated"));
  CHECK_THROWS_WITH(frontends::decode_npy(npy_file<std::int64_t>("<i8", "False", "()", {1LL << 31})),
                    Contains("int32"));
  CHECK_THROWS_WITH(frontends::decode_npy(npy_file<double>("<c8", "False", "()", {1})), Contains("'<c8'"));
  CHECK_THROWS_WITH(frontends::decode_npy(npy_file<double>("<f8", "False", "()", {1e300})),
                    Contains("float32"));
  CHECK_THROWS_WITH(frontends::decode_npy("PK\3\4"), Contains(".npz"));
}

TEST_CASE("16-bit floats are written as float32") {
  const std::vector<float> values{1.5F, -2};
  const std::string content =
      frontends::encode_npy(memory::HostTensor::from_floats(DType::BFloat16, {2}, values));
  CHECK_THAT(content, Contains("'descr': '<f4'") && Contains("'shape': (2,)"));
  CHECK(content.size() % 64 == 8);
  CHECK(frontends::decode_npy(content).floats() == values);
}

}  // namespace
}  // namespace tilesim::sim
