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

struct ElementFacts {
  std::string_view name;
  DType dtype;
};

/// In the order of the kinds.
constexpr auto kElementKinds = std::to_array<ElementFacts>({{"float16", DType::Float16},
                                                            {"bfloat16", DType::BFloat16},
                                                            {"float32", DType::Float32},
                                                            {"float64", DType::Float32},
                                                            {"int32", DType::Int32},
                                                            {"int64", DType::Int32},
                                                            {"bool", DType::Bool},
                                                            {"uint32", DType::Int32},
                                                            {"uint64", DType::Int32},
                                                            {"int8", DType::Int8},
                                                            {"uint8", DType::UInt8},
                                                            {"int16", DType::Int16},
                                                            {"uint16", DType::UInt16},
                                                            {"int4", DType::Int4},
                                                            {"uint4", DType::UInt4},
                                                            {"float8_e4m3fn", DType::Float8},
                                                            {"float8_e5m2", DType::Float8E5M2}});
static_assert(kElementKinds.size() == static_cast<std::size_t>(ElementKind::Other));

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
  const Bytes size = type.bytes(shape.product());
  if (std::ssize(bytes) != size)
    refuse("it holds {} bytes, and {}{} needs {}", bytes.size(), type.name, to_string(shape), size);
  StoredTensor::Decoded decoded{memory::HostTensor::zeros(type.dtype(), shape)};
  std::byte* to = decoded.value.bytes.data();
  const auto saturate = [&](auto wide) {
    if (std::in_range<std::int32_t>(wide)) return static_cast<std::int32_t>(wide);
    decoded.too_wide =
        std::in_range<Index>(wide) ? static_cast<Index>(wide) : std::numeric_limits<Index>::max();
    return wide > 0 ? std::numeric_limits<std::int32_t>::max() : std::numeric_limits<std::int32_t>::min();
  };
  if (type.kind == ElementKind::Int64) {
    narrow_elements<Index>(bytes, to, saturate);
  } else if (type.kind == ElementKind::UInt64) {
    narrow_elements<std::uint64_t>(bytes, to, saturate);
  } else if (type.kind == ElementKind::UInt32) {
    narrow_elements<std::uint32_t>(bytes, to, saturate);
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

std::string ExternalData::read(Bytes size) const { return read_external(*this, size); }

ElementType ElementType::named(const std::string& name) {
  const auto found = std::ranges::find(kElementKinds, name, &ElementFacts::name);
  return {static_cast<Kind>(found - kElementKinds.begin()), name};
}

Bytes ElementType::bytes(Index elements) const {
  const bool is_wide = kind == Kind::Float64 || kind == Kind::Int64 || kind == Kind::UInt64;
  return ceil_div(checked_mul(elements, is_wide ? 64 : bits_of(dtype())), 8);
}

DType ElementType::dtype() const {
  if (kind != Kind::Other) return kElementKinds[static_cast<std::size_t>(kind)].dtype;
  throw Unsupported(
      fmt::format("the element type '{}' is not supported; floats, integers and bool are", name));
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
  if (!repeats_last || std::ssize(bytes) > type.bytes()) return std::nullopt;
  if (bytes.empty()) return 0;
  const Decoded one = decode_elements(type, {}, bytes);
  return one.too_wide ? std::nullopt : std::optional(one.value.doubles().front());
}

bool StoredTensor::is_present() const {
  std::error_code error;
  if (external) return std::filesystem::exists(external_path(*external), error);
  return repeats_last || !bytes.empty() || shape().product() == 0;
}

StoredTensor StoredTensor::encode(const ElementType& type, const memory::HostTensor& value) {
  StoredTensor tensor{type, {value.shape.begin(), value.shape.end()}};
  const memory::HostTensor narrow = value.as(type.dtype());
  if (type.kind == ElementKind::Float64) {
    tensor.append<double>(narrow.doubles());
  } else if (type.kind == ElementKind::Int64 || type.kind == ElementKind::UInt64) {
    tensor.append<Index>(narrow.doubles());
  } else {
    tensor.append<char>(narrow.bytes);
  }
  return tensor;
}

StoredTensor::Decoded StoredTensor::decode() const {
  const Bytes size = type.bytes(shape().product());
  if (external) return decode_elements(type, shape(), external->read(size));
  if (repeats_last) return decode_elements(type, shape(), repeat_last(bytes, type.bytes(), size));
  return decode_elements(type, shape(), bytes);
}

}  // namespace tilesim::frontends
