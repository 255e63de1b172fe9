#include "frontends/huggingface/safetensors.hpp"

#include <boost/endian/conversion.hpp>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/huggingface/json_fields.hpp"

namespace tilesim::frontends {
namespace {

namespace fs = std::filesystem;
namespace ipc = boost::interprocess;
using memory::DType;

constexpr Bytes kLargestTensorList = 16 * kMiB;
constexpr std::size_t kMostShards = 4096;

/// Apart from F64, which is narrowed as it is read.
const std::map<std::string, DType>& float_types() {
  static const std::map<std::string, DType> types{{"F32", DType::Float32},
                                                  {"F16", DType::Float16},
                                                  {"BF16", DType::BFloat16},
                                                  {"F8_E4M3", DType::Float8},
                                                  {"F8_E5M2", DType::Float8E5M2}};
  return types;
}

std::shared_ptr<const ipc::mapped_region> map_whole_file(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) refuse("cannot read {}: {}", path, error.message());
  if (size < sizeof(std::uint64_t)) refuse("{}: is too short for a safetensors file", path);
  try {
    return std::make_shared<ipc::mapped_region>(ipc::file_mapping(path.c_str(), ipc::read_only),
                                                ipc::read_only);
  } catch (const ipc::interprocess_exception& failure) {
    refuse("cannot map {}: {}", path, failure.what());
  }
}

MappedTensor tensor_within(const Field& entry, std::span<const std::byte> data) {
  MappedTensor tensor{.name = entry.key, .type = entry.at("dtype").word()};
  for (const Field& extent : entry.at("shape").list()) {
    if (extent.integer() < 0) extent.reject("a size cannot be negative");
    tensor.shape.push_back(extent.integer());
  }
  const std::vector<Field>& offsets = entry.at("data_offsets").list();
  if (offsets.size() != 2) entry.reject("data_offsets must be a beginning and an end");
  const Index begin = offsets[0].integer();
  const Index end = offsets[1].integer();
  if (begin < 0 || end < begin || end > std::ssize(data))
    entry.reject(
        fmt::format("the offsets {} to {} lie beyond the file's {} bytes of data", begin, end, data.size()));
  tensor.bytes = data.subspan(begin, end - begin);
  return tensor;
}

Checkpoint map_shards(const fs::path& index_path) {
  const Field index = read_json_fields(index_path, kLargestTensorList);
  std::map<std::string, Checkpoint> shards;
  Checkpoint checkpoint;
  for (const Field& entry : index.at("weight_map").entries()) {
    const std::string& file = entry.word();
    if (file.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos ||
        !file.ends_with(".safetensors"))
      entry.reject(
          fmt::format("'{}' is not the name of a .safetensors file in the index's own folder", file));
    if (!shards.contains(file)) {
      if (shards.size() == kMostShards)
        entry.reject(fmt::format("an index may name at most {} files", kMostShards));
      shards[file] = map_safetensors(index_path.parent_path() / file);
    }
    if (!shards[file].contains(entry.key)) entry.reject(fmt::format("{} does not hold this tensor", file));
    checkpoint[entry.key] = shards[file].at(entry.key);
  }
  return checkpoint;
}

}  // namespace

void MappedTensor::check(const Dims& wanted) const {
  at_place(fmt::format("{}: the tensor '{}'", file, name), [&] {
    if (type != "F64" && !float_types().contains(type))
      refuse("has the type {}, which is none of F64, {}", type, join(keys_of(float_types())));
    const Bytes each = type == "F64" ? Bytes{sizeof(double)} : bytes_of(float_types().at(type));
    if (!std::ranges::equal(shape, wanted))
      refuse("has the shape {}, and the configuration needs {}", to_string(Dims(shape)), to_string(wanted));
    if (const Bytes needed = checked_mul(wanted.product(), each); needed != std::ssize(bytes))
      refuse("its offsets span {} bytes, and its shape and type need {}", bytes.size(), needed);
  });
}

memory::HostTensor MappedTensor::read() const {
  if (type != "F64") return {float_types().at(type), Dims(shape), {bytes.begin(), bytes.end()}};
  std::vector<double> values(bytes.size() / sizeof(double));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
  return memory::HostTensor::from_doubles(DType::Float32, Dims(shape), values);
}

Checkpoint map_safetensors(const std::string& path) {
  const std::shared_ptr<const ipc::mapped_region> mapping = map_whole_file(path);
  const auto rest = std::span(static_cast<const std::byte*>(mapping->get_address()), mapping->get_size())
                        .subspan(sizeof(std::uint64_t));
  const std::string_view start(static_cast<const char*>(mapping->get_address()), sizeof(std::uint64_t));
  if (start == "version ") refuse("{}: is a Git LFS pointer; fetch the weights with 'git lfs pull'", path);
  const std::uint64_t length =
      boost::endian::load_little_u64(static_cast<const unsigned char*>(mapping->get_address()));
  if (length > rest.size()) refuse("{}: its header of {} bytes ends beyond the file", path, length);
  if (length > kLargestTensorList)
    refuse("{}: its header is larger than the limit of {}", path, format_bytes(kLargestTensorList));
  const Field header = parse_json_fields({reinterpret_cast<const char*>(rest.data()), length}, path);
  Checkpoint checkpoint;
  for (const Field& entry : header.entries()) {
    if (entry.key == "__metadata__") continue;
    MappedTensor& tensor = checkpoint[entry.key] = tensor_within(entry, rest.subspan(length));
    tensor.file = path;
    tensor.mapping = mapping;
  }
  return checkpoint;
}

std::optional<Checkpoint> map_checkpoint(const std::string& folder) {
  const auto is_there = [](const fs::path& path) {
    std::error_code missing;
    return fs::exists(fs::symlink_status(path, missing));
  };
  if (const fs::path path = fs::path(folder) / "model.safetensors"; is_there(path))
    return map_safetensors(path);
  if (const fs::path path = fs::path(folder) / "model.safetensors.index.json"; is_there(path))
    return map_shards(path);
  return std::nullopt;
}

}  // namespace tilesim::frontends
