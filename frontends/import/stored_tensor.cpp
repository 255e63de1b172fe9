#include "frontends/import/stored_tensor.hpp"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>

#include "base/narrow.hpp"
#include "base/text.hpp"

namespace tilesim::frontends {
namespace {

using memory::DType;
using ElementKind = ElementType::Kind;

/// A few bytes of a file may stand for this many.
constexpr Bytes kMostRepeatedBytes = kGiB;

std::filesystem::path external_path(const ExternalData& data) {
  namespace fs = std::filesystem;
  std::error_code folder_error;
  std::error_code file_error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(data.folder), folder_error);
  fs::path file = fs::weakly_canonical(folder / data.location, file_error);
  const fs::path within = file.lexically_relative(folder);
  if (folder_error || file_error || fs::path(data.location).is_absolute() || within.empty() ||
      within == "." || *within.begin() == "..") {
    refuse("its external data '{}' is not a file within the model's folder", data.location);
  }
  return file;
}

std::string read_external(const ExternalData& data, Bytes size) {
  const std::filesystem::path path = external_path(data);
  std::error_code error;
  const auto file_size = static_cast<Bytes>(std::filesystem::file_size(path, error));
  if (error) refuse("cannot read its external data '{}': {}", data.location, error.message());
  const Bytes offset = parse_integer(data.offset);
  if (!data.length.empty() && parse_integer(data.length) != size)
    refuse("its external data has {} bytes, and its shape needs {}", data.length, size);
  if (offset < 0 || checked_add(offset, size) > file_size) {
    refuse("its external data '{}' is truncated: {} bytes at offset {} are needed, and it has {}",
           data.location, size, offset, file_size);
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).seekg(offset).read(bytes.data(), size))
    refuse("cannot read its external data '{}'", data.location);
  return bytes;
}

std::string repeat_last(std::string bytes, Bytes width, Bytes size) {
  if (size > kMostRepeatedBytes)
    refuse("it repeats an element over more than {}", format_bytes(kMostRepeatedBytes));
  const std::string last = bytes.empty() ? std::string(width, '\0') : bytes.substr(bytes.size() - width);
  while (std::ssize(bytes) < size) bytes += last;
  return bytes;
}

template <typename Wide, typename Narrow>
void narrow_elements(const std::string& bytes, std::byte* to, Narrow narrow) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Wide)) {
    Wide wide{};
    std::memcpy(&wide, &bytes[at], sizeof wide);
    const auto element = narrow(wide);
    to = std::copy_n(reinterpret_cast<const std::byte*>(&element), sizeof element, to);
  }
}

StoredTensor::Decoded decode_elements(const ElementType& type, const Dims& shape, const std::string& bytes) {
  const Bytes size = checked_mul(shape.product(), type.width());
  if (std::ssize(bytes) != size)
    refuse("it holds {} bytes, and {}{} needs {}", bytes.size(), type.name, to_string(shape), size);
  StoredTensor::Decoded decoded{memory::HostTensor::zeros(type.dtype(), shape)};
  std::byte* to = decoded.value.bytes.data();
  if (type.kind == ElementKind::Int64) {
    narrow_elements<Index>(bytes, to, [&](Index wide) {
      using Limits = std::numeric_limits<std::int32_t>;
      if (!std::in_range<std::int32_t>(wide)) decoded.too_wide = wide;
      return static_cast<std::int32_t>(std::clamp<Index>(wide, Limits::min(), Limits::max()));
    });
  } else if (type.kind == ElementKind::Float64) {
    narrow_elements<double>(bytes, to, narrow_to_float);
  } else if (type.kind == ElementKind::Bool) {
    narrow_elements<char>(bytes, to, [](char wide) { return wide != 0; });
  } else {
    std::copy_n(reinterpret_cast<const std::byte*>(bytes.data()), size, to);
  }
  return decoded;
}

}  // namespace

Bytes ElementType::width() const {
  return kind == Kind::Float64 || kind == Kind::Int64 ? 8 : bytes_of(dtype());
}

DType ElementType::dtype() const {
  switch (kind) {
    case Kind::Float16: return DType::Float16;
    case Kind::BFloat16: return DType::BFloat16;
    case Kind::Float32:
    case Kind::Float64: return DType::Float32;
    case Kind::Int32:
    case Kind::Int64: return DType::Int32;
    case Kind::Bool: return DType::Bool;
    case Kind::Other: break;
  }
  refuse("the element type '{}' is not supported; floats, int32, int64 and bool are", name);
}

Dims StoredTensor::shape() const {
  if (extents.size() > kMaxRank) refuse("a tensor may have at most {} axes", kMaxRank);
  const Dims dims(extents);
  if (rank == Rank::Unknown) refuse("its shape is unknown");
  if (std::ranges::any_of(dims, [](Index extent) { return extent < 0; }))
    refuse("the shape {} has a negative size", to_string(dims));
  return dims;
}

std::optional<double> StoredTensor::uniform() const {
  if (!repeats_last || std::ssize(bytes) > type.width()) return std::nullopt;
  if (bytes.empty()) return 0;
  const Decoded one = decode_elements(type, {}, bytes);
  return one.too_wide ? std::nullopt : std::optional(one.value.doubles().front());
}

bool StoredTensor::is_present() const {
  std::error_code error;
  return !external || std::filesystem::exists(external_path(*external), error);
}

StoredTensor StoredTensor::encode(const ElementType& type, const memory::HostTensor& value) {
  StoredTensor tensor{type, {value.shape.begin(), value.shape.end()}};
  const memory::HostTensor narrow = value.as(type.dtype());
  if (type.kind == ElementKind::Float64) {
    tensor.append<double>(narrow.doubles());
  } else if (type.kind == ElementKind::Int64) {
    tensor.append<Index>(narrow.doubles());
  } else {
    tensor.append<char>(narrow.bytes);
  }
  return tensor;
}

StoredTensor::Decoded StoredTensor::decode() const {
  const Bytes size = checked_mul(shape().product(), type.width());
  if (external) return decode_elements(type, shape(), read_external(*external, size));
  if (repeats_last) return decode_elements(type, shape(), repeat_last(bytes, type.width(), size));
  return decode_elements(type, shape(), bytes);
}

}  // namespace tilesim::frontends
