#include "frontends/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "base/file.hpp"
#include "base/narrow.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace tilesim::frontends {
namespace {

using memory::DType;
using memory::HostTensor;

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr Bytes kLargestNpy = 8 * kGiB;

/// Converts one little-endian element.
template <typename Stored, typename Held>
void convert_element(const char* from, std::byte* to) {
  Stored stored{};
  std::memcpy(&stored, from, sizeof stored);
  if constexpr (std::is_same_v<Held, std::int32_t>) {
    if (!std::in_range<Held>(stored)) refuse("the value {} does not fit in int32", stored);
  }
  if constexpr (std::is_same_v<Stored, double>) stored = narrow_to_float(stored);
  const auto held = static_cast<Held>(stored);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  std::memcpy(to, &held, sizeof held);
}

struct NpyElement {
  DType dtype;
  Bytes bytes;
  void (*convert)(const char* from, std::byte* to);
};

template <typename Stored, typename Held>
NpyElement element_of(DType dtype) {
  return {dtype, sizeof(Stored), convert_element<Stored, Held>};
}

NpyElement find_element(const std::string& descr) {
  static const std::map<std::string, NpyElement> elements{
      {"f2", element_of<std::uint16_t, std::uint16_t>(DType::Float16)},
      {"f4", element_of<float, float>(DType::Float32)},
      {"f8", element_of<double, float>(DType::Float32)},
      {"b1", element_of<std::uint8_t, bool>(DType::Bool)},
      {"i1", element_of<std::int8_t, std::int32_t>(DType::Int32)},
      {"i2", element_of<std::int16_t, std::int32_t>(DType::Int32)},
      {"i4", element_of<std::int32_t, std::int32_t>(DType::Int32)},
      {"i8", element_of<std::int64_t, std::int32_t>(DType::Int32)},
      {"u1", element_of<std::uint8_t, std::int32_t>(DType::Int32)},
      {"u2", element_of<std::uint16_t, std::int32_t>(DType::Int32)},
      {"u4", element_of<std::uint32_t, std::int32_t>(DType::Int32)},
      {"u8", element_of<std::uint64_t, std::int32_t>(DType::Int32)}};
  const auto found = elements.find(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0));
  if (found == elements.end())
    refuse("the type '{}' is not supported; save floats, integers or booleans", descr);
  return found->second;
}

/// Removes `count` bytes from the front of `content`, and returns them.
std::string_view take_bytes(std::string_view& content, std::size_t count) {
  if (content.size() < count) refuse("the file is truncated: {} bytes are missing", count - content.size());
  const std::string_view taken = content.substr(0, count);
  content.remove_prefix(count);
  return taken;
}

std::string_view take_header(std::string_view& content) {
  if (content.starts_with("PK")) refuse("a .npz archive, not a .npy file; save one array with numpy.save");
  if (!content.starts_with(kNpyMagic)) refuse("not a .npy file; save the array with numpy.save");
  content.remove_prefix(kNpyMagic.size());
  const int version = static_cast<unsigned char>(take_bytes(content, 2).front());
  if (version < 1 || version > 3) refuse("unknown .npy version {}", version);
  const std::string_view stored_length = take_bytes(content, version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, stored_length.data(), stored_length.size());
  return take_bytes(content, length);
}

/// In the header's Python dictionary, the text after `key` from one of `open` to one of `close`.
std::string_view header_value(std::string_view header, std::string_view key, std::string_view open,
                              std::string_view close) {
  const auto begin = header.find_first_of(open, header.find(':', header.find(key)));
  const auto end = begin == std::string_view::npos ? begin : header.find_first_of(close, begin + 1);
  if (end == std::string_view::npos) refuse("the .npy header has no '{}'", key);
  return header.substr(begin + 1, end - begin - 1);
}

Dims header_shape(std::string_view header) {
  Dims shape;
  for (const std::string& extent : split(header_value(header, "shape", "(", ")"), ',')) {
    if (trim(extent).empty()) continue;
    shape.push_back(parse_integer(extent));
    if (shape.back() < 0) refuse("the .npy header has the negative size {}", shape.back());
  }
  if (shape.size() > kMaxRank) refuse("a tensor may have at most {} axes", kMaxRank);
  return shape;
}

Index fortran_position(Index row_major, const Dims& shape) {
  Index position = 0;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    position = position * shape[axis] + row_major % shape[axis];
    row_major /= shape[axis];
  }
  return position;
}

}  // namespace

HostTensor decode_npy(std::string_view content) {
  const std::string_view header = take_header(content);
  const std::string descr(header_value(header, "descr", "'\"[", "'\"]"));
  const NpyElement element = find_element(descr);
  const bool fortran = parse_flag(header_value(header, "fortran_order", ":", ",}"));
  const Dims shape = header_shape(header);
  const Index count = shape.product();
  const std::string_view data = take_bytes(content, checked_mul(count, element.bytes));
  if (!content.empty()) refuse("{} bytes follow the data of shape {}", content.size(), to_string(shape));

  HostTensor tensor = HostTensor::zeros(element.dtype, shape);
  const Bytes held_bytes = memory::bytes_of(element.dtype);
  const bool big_endian = descr.starts_with('>');
  std::array<char, sizeof(double)> swapped{};
  for (Index at = 0; at < count; ++at) {
    const char* stored = &data[(fortran ? fortran_position(at, shape) : at) * element.bytes];
    if (big_endian) std::reverse_copy(stored, stored + element.bytes, swapped.begin());
    element.convert(big_endian ? swapped.data() : stored, &tensor.bytes[at * held_bytes]);
  }
  return tensor;
}

HostTensor read_npy(const std::string& path) {
  const std::string content = read_file(path, kLargestNpy);
  return at_place(path, [&] { return decode_npy(content); });
}

std::string encode_npy(const HostTensor& tensor) {
  const bool is_float = memory::is_float(tensor.dtype);
  if (is_float && tensor.dtype != DType::Float32) return encode_npy(tensor.as(DType::Float32));
  if (bits_of(tensor.dtype) == 4) return encode_npy(tensor.as(DType::Int8));
  const std::string integer =
      tensor.dtype == DType::Bool
          ? "|b1"
          : fmt::format("<{}{}", range_of(tensor.dtype).lowest < 0 ? 'i' : 'u', bytes_of(tensor.dtype));
  std::string extents;
  for (const Index extent : tensor.shape) extents += fmt::format("{},", extent);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}",
                                   is_float ? "<f4" : integer, extents);

  // The data starts at a multiple of 64 bytes, after the magic, the version and the header's length.
  constexpr Index kAlignment = 64;
  constexpr Index kPreamble = std::ssize(kNpyMagic) + 4;
  const Index length = round_up(kPreamble + std::ssize(header) + 1, kAlignment) - kPreamble;
  header.resize(length - 1, ' ');
  std::string content(kNpyMagic);
  content += {'\1', '\0', static_cast<char>(length % 256), static_cast<char>(length / 256)};
  content += header + '\n';
  return content.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
}

}  // namespace tilesim::frontends
