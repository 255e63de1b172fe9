#include "sim/train/data_file.hpp"

#include <zlib.h>
#include <boost/endian/conversion.hpp>

#include <cmath>
#include <cstring>

#include "base/file.hpp"
#include "base/held_files.hpp"
#include "base/narrow.hpp"
#include "base/text.hpp"
#include "frontends/npy.hpp"

namespace tilesim::sim {
namespace {

using memory::DType;
using memory::HostTensor;

constexpr Bytes kLargestDataFile = 2 * kGiB;
constexpr unsigned char kIdxUnsignedBytes = 0x08;

/// zlib passes a file that is not gzipped through.
std::string read_unzipped(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) refuse("cannot be read: {}", std::strerror(errno));
  std::string content;
  std::string chunk(kMiB, '\0');
  for (int got = 0; (got = gzread(file.get(), chunk.data(), kMiB)) > 0;) {
    content.append(chunk, 0, got);
    if (std::ssize(content) > kLargestDataFile) refuse("holds more than {}", format_bytes(kLargestDataFile));
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_ERRNO) refuse("cannot be read: {}", std::strerror(errno));
  if (error != Z_OK) refuse("the gzip data is damaged or cut short");
  return content;
}

template <typename Stored>
Stored big_endian_at(std::string_view content, Index offset) {
  return boost::endian::endian_load<Stored, sizeof(Stored), boost::endian::order::big>(
      reinterpret_cast<const unsigned char*>(content.data()) + offset);
}

template <typename Stored>
HostTensor decode_elements(std::string_view data, const Dims& shape) {
  constexpr Index kSize = sizeof(Stored);
  const Index count = shape.product();
  if (std::ssize(data) != checked_mul(count, kSize))
    refuse("its shape {} needs {} bytes of data, and it has {}", to_string(shape), count * kSize,
           data.size());
  using Element = std::conditional_t<std::is_integral_v<Stored>, std::int32_t, float>;
  HostTensor tensor = HostTensor::zeros(std::is_integral_v<Stored> ? DType::Int32 : DType::Float32, shape);
  for (Index i = 0; i < count; ++i) {
    auto stored = big_endian_at<Stored>(data, i * kSize);
    if constexpr (std::is_same_v<Stored, double>) stored = narrow_to_float(stored);
    const auto element =
        static_cast<Element>(stored);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
    std::memcpy(&tensor.bytes[i * sizeof element], &element, sizeof element);
  }
  return tensor;
}

/// Two zero bytes, the type's code, the rank, each size in four bytes, and the elements; all big-endian.
HostTensor decode_idx(std::string_view content) {
  constexpr Index kWord = 4;
  if (std::ssize(content) < kWord || content[0] != 0 || content[1] != 0)
    refuse("is neither a .npy nor an IDX file");
  const Index rank = big_endian_at<std::uint8_t>(content, 3);
  if (std::ssize(content) < kWord * (rank + 1)) refuse("the IDX header is cut short");
  Dims shape;
  for (Index axis = 1; axis <= rank; ++axis)
    shape.push_back(big_endian_at<std::uint32_t>(content, kWord * axis));
  const std::string_view data = content.substr(kWord * (rank + 1));
  switch (content[2]) {
    case kIdxUnsignedBytes: return decode_elements<std::uint8_t>(data, shape);
    case 0x09: return decode_elements<std::int8_t>(data, shape);
    case 0x0B: return decode_elements<std::int16_t>(data, shape);
    case 0x0C: return decode_elements<std::int32_t>(data, shape);
    case 0x0D: return decode_elements<float>(data, shape);
    case 0x0E: return decode_elements<double>(data, shape);
    default: refuse("{:#04x} is not one of IDX's types", big_endian_at<std::uint8_t>(content, 2));
  }
}

HostTensor one_hot_rows(const HostTensor& labels, Index classes) {
  const std::vector<double> ids = labels.doubles();
  std::vector<float> ones(checked_mul(std::ssize(ids), classes));
  for (Index at = 0; at < std::ssize(ids); ++at) {
    if (!(ids[at] >= 0 && ids[at] < static_cast<double>(classes)) || ids[at] != std::floor(ids[at]))
      refuse("label {} is {}, and the classes are 0 to {}", at, ids[at], classes - 1);
    ones[at * classes + static_cast<Index>(ids[at])] = 1;
  }
  return HostTensor::from_floats(DType::Float32, labels.shape.joined({classes}), ones);
}

}  // namespace

DataFile read_data_file(const std::string& path) {
  check_file_size(path, kLargestDataFile);
  return at_place(path, [&] {
    const std::string content = held_file(path) != nullptr ? *held_file(path) : read_unzipped(path);
    const bool is_npy = content.starts_with("\x93NUMPY");
    DataFile file{path, is_npy ? frontends::decode_npy(content) : decode_idx(content)};
    if (file.rows.shape.empty() || file.rows.elements() == 0) refuse("holds no rows");
    file.holds_pixels = !is_npy && content[2] == kIdxUnsignedBytes && file.rows.shape.size() > 1;
    return file;
  });
}

HostTensor fit_to_input(DataFile file, const graph::TensorInfo& input, std::vector<std::string>& notes) {
  const auto note = [&](const std::string& what) {
    notes.push_back(fmt::format("{}: {} for '{}'", file.path, what, input.name));
  };
  HostTensor rows = std::move(file.rows);
  if (input.type.shape.empty())
    refuse("{}: '{}' is a scalar, which has no rows; use --feed", file.path, input.name);
  const Dims wanted = input.type.shape.with(0, rows.shape[0]);
  if (file.holds_pixels && is_float(input.type.dtype)) {
    std::vector<float> pixels = rows.floats();
    for (float& pixel : pixels) pixel /= 255;
    rows = HostTensor::from_floats(DType::Float32, rows.shape, pixels);
    note("the pixels are divided by 255");
  }
  const bool lacks_classes =
      wanted.size() > 1 && wanted.back() > 1 && rows.elements() * wanted.back() == wanted.product();
  if (lacks_classes && !file.holds_pixels && is_float(input.type.dtype)) {
    rows = at_place(file.path, [&] { return one_hot_rows(rows, wanted.back()); });
    note(fmt::format("the labels become one-hot rows of {}", wanted.back()));
  }
  if (rows.elements() != wanted.product()) {
    refuse("{}: a row is {}, and '{}' takes rows of {}", file.path, to_string(rows.shape.erased(0)),
           input.name, to_string(wanted.erased(0)));
  }
  if (rows.shape != wanted)
    note(fmt::format("each row is reshaped from {} to {}", to_string(rows.shape.erased(0)),
                     to_string(wanted.erased(0))));
  rows.shape = wanted;
  return rows;
}

}  // namespace tilesim::sim
