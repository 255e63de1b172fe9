#include "frontends/keras/hdf5.hpp"

#include <hdf5.h>

#include <cstring>

#include "base/text.hpp"

namespace tilesim::frontends {
namespace {

constexpr std::size_t kMostHdf5Objects = 1'000'000;

template <typename Status>
Status checked(Status status) {
  if (status < 0) refuse("not an HDF5 file, or a damaged one");
  return status;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

struct Listing {
  std::vector<std::string> paths;
  std::string indirect;
};

herr_t list_link(hid_t /*group*/, const char* path, const H5L_info_t* link, void* data) {
  Listing& listing = *static_cast<Listing*>(data);
  if (link->type != H5L_TYPE_HARD) listing.indirect = path;
  listing.paths.emplace_back(path);
  return listing.indirect.empty() && listing.paths.size() <= kMostHdf5Objects ? 0 : 1;
}

/// The type in the file, and the one to read it as.
std::pair<ElementType, hid_t> element_of(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  const std::size_t size = H5Tget_size(type);
  if (kind == H5T_INTEGER) return {ElementType::named("int64"), H5T_NATIVE_INT64};
  if (kind == H5T_OPAQUE && size == 2) return {ElementType::named("bfloat16"), type};
  if (kind != H5T_FLOAT || size > sizeof(double)) refuse("it does not hold numbers");
  return {ElementType::named("float32"), H5T_NATIVE_FLOAT};
}

using Message = ChildReader::Message;

/// The child's side. It never closes the file, since its process ends instead.
class Contents {
 public:
  explicit Contents(std::string& image) : image_(image), size_(std::ssize(image)) {}

  Message operator()(const Message& question) {
    if (question[0] == "texts") return texts(question[1], question[2]);
    return question[0] == "tensor" ? tensor(question[1]) : open();
  }

 private:
  /// Returns the paths.
  Message open();
  Message texts(const std::string& path, const std::string& attribute) const;
  /// The name of its type, its bytes, and then its extents.
  Message tensor(const std::string& path);

  std::string& image_;
  hid_t file_ = -1;
  Bytes size_ = 0;
  Bytes unpacked_ = 0;
};

Message Contents::open() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, kMiB, false));
  checked(H5Pset_file_image(access, image_.data(), image_.size()));
  std::string().swap(image_);
  // The library wants a name that no file has.
  const Handle file(H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access));
  Listing listing;
  const herr_t stopped = checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, list_link, &listing));
  if (!listing.indirect.empty()) refuse("'{}' is a link, which may lead outside the file", listing.indirect);
  if (stopped > 0) refuse("an HDF5 file may have at most {} objects", kMostHdf5Objects);
  H5Iinc_ref(file_ = file);
  return std::move(listing.paths);
}

Message Contents::texts(const std::string& path, const std::string& attribute) const {
  if (H5Aexists_by_name(file_, path.c_str(), attribute.c_str(), H5P_DEFAULT) <= 0) return {};
  const Handle stored(H5Aopen_by_name(file_, path.c_str(), attribute.c_str(), H5P_DEFAULT, H5P_DEFAULT));
  const Handle type(H5Aget_type(stored));
  const Handle space(H5Aget_space(stored));
  const Index count = checked(H5Sget_simple_extent_npoints(space));
  const auto width = static_cast<Bytes>(H5Tget_size(type));
  // An empty list is stored as one of floats.
  if (count == 0 || H5Tget_class(type) != H5T_STRING) return {};
  if (checked_mul(count, width) > size_) checked(-1);
  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> strings(count);
    checked(H5Aread(stored, type, strings.data()));
    for (char* text : strings) {
      texts.emplace_back(text != nullptr ? text : "");
      H5free_memory(text);
    }
    return texts;
  }
  std::string all(count * width, '\0');
  checked(H5Aread(stored, type, all.data()));
  for (Index at = 0; at < count; ++at) texts.emplace_back(&all[at * width], strnlen(&all[at * width], width));
  return texts;
}

Message Contents::tensor(const std::string& path) {
  const Handle dataset(H5Dopen2(file_, path.c_str(), H5P_DEFAULT));
  const Handle layout(H5Dget_create_plist(dataset));
  if (H5Pget_layout(layout) == H5D_VIRTUAL || H5Pget_external_count(layout) != 0)
    refuse("its data lies outside the file");
  const Handle type(H5Dget_type(dataset));
  const Handle space(H5Dget_space(dataset));
  std::vector<hsize_t> extents(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  const auto [element, in_memory] = element_of(type);
  StoredTensor tensor{element, {extents.begin(), extents.end()}};
  const Bytes size = element.bytes(tensor.shape().product());
  unpacked_ = checked_add(unpacked_, size);
  if (unpacked_ > most_unpacked_bytes(size_))
    refuse("the file's weights unpack to more than {}", format_bytes(most_unpacked_bytes(size_)));
  tensor.bytes.resize(size);
  checked(H5Dread(dataset, in_memory, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.bytes.data()));
  Message reply{element.name};
  reply.push_back(std::move(tensor.bytes));
  for (const Index extent : tensor.extents) reply.push_back(std::to_string(extent));
  return reply;
}

/// Far more than a sound file takes, even if all of it is compressed.
int seconds_to_read(const std::string& content) { return 3 + static_cast<int>(std::ssize(content) / kMiB); }

}  // namespace

Bytes most_unpacked_bytes(Bytes packed) { return std::min(8 * kGiB, 64 * kMiB + 100 * packed); }

Hdf5File::Hdf5File(std::string content)
    : reader_(Contents(content), seconds_to_read(content)), paths_(ask({"open"})) {}

Message Hdf5File::ask(const Message& question) const {
  std::optional<Message> reply = reader_.ask(question);
  if (!reply) checked(-1);
  return std::move(reply).value();
}

std::vector<std::string> Hdf5File::texts(const std::string& path, const std::string& attribute) const {
  return ask({"texts", path, attribute});
}

StoredTensor Hdf5File::tensor(const std::string& path) const {
  Message reply = at_place(fmt::format("the dataset '{}'", path), [&] { return ask({"tensor", path}); });
  StoredTensor tensor{ElementType::named(reply[0])};
  tensor.bytes = std::move(reply[1]);
  for (std::size_t part = 2; part < reply.size(); ++part) tensor.extents.push_back(std::stoll(reply[part]));
  return tensor;
}

}  // namespace tilesim::frontends
