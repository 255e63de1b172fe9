#include "frontends/keras/file.hpp"

#include <zip.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/keras/hdf5.hpp"
#include "traces/json.hpp"

namespace tilesim::frontends {
namespace {

constexpr Bytes kLargestKerasConfig = 16 * kMiB;
constexpr Bytes kLargestKerasFile = 4 * kGiB;

/// Entries are read by name into memory, so no path in the archive reaches the file system.
std::string read_entry(zip_t* archive, const char* name, Bytes limit) {
  zip_stat_t entry;
  if (zip_stat(archive, name, ZIP_FL_NODIR, &entry) != 0) refuse("the archive has no {}", name);
  if (entry.size > static_cast<zip_uint64_t>(limit))
    refuse("its {} unpacks to more than {}", name, format_bytes(limit));
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, entry.index, 0),
                                                                zip_fclose);
  // Reading past the end checks the checksum.
  std::string content(entry.size + 1, '\0');
  char beyond = 0;
  if (!file || zip_fread(file.get(), content.data(), content.size()) != std::ssize(content) - 1 ||
      zip_fread(file.get(), &beyond, 1) != 0)
    refuse("its {} is damaged or encrypted", name);
  content.pop_back();
  return content;
}

/// Versions of Keras differ in the container's name and in leading underscores, and some write backslashes.
std::string usual_spelling(std::string path) {
  std::ranges::replace(path, '\\', '/');
  std::vector<std::string> parts = split(path, '/');
  for (std::string& part : parts) {
    part.erase(0, part.find_first_not_of('_'));
    if (part == "layer_checkpoint_dependencies") part = "layers";
  }
  return join(parts, "/");
}

KerasFile open_archive(const std::string& content) {
  zip_source_t* source = zip_source_buffer_create(content.data(), content.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    refuse("not a .keras archive, or a truncated one");
  }
  const std::string metadata = read_entry(archive.get(), "metadata.json", kMiB);
  traces::check_json_depth(metadata);
  const nlohmann::json version = nlohmann::json::parse(metadata, nullptr, false);
  if (!version.contains("keras_version") || !version["keras_version"].is_string())
    refuse("its metadata.json does not give the version of Keras");
  const auto file = std::make_shared<Hdf5File>(
      read_entry(archive.get(), "model.weights.h5", most_unpacked_bytes(std::ssize(content))));
  std::map<std::string, std::string> paths;
  for (const std::string& path : file->paths()) paths[usual_spelling(path)] = path;
  const auto weights = [file, paths = std::move(paths)](const WeightPlace& place) {
    std::vector<StoredTensor> tensors;
    for (const char* part :
         {"", "/cell", "/query_dense", "/key_dense", "/gate_dense", "/value_dense", "/output_dense"}) {
      for (int number = 0;; ++number) {
        const auto found = paths.find(fmt::format("{}{}/vars/{}", place.group, part, number));
        if (found == paths.end()) break;
        tensors.push_back(file->tensor(found->second));
      }
    }
    return tensors;
  };
  return {read_entry(archive.get(), "config.json", kLargestKerasConfig), version["keras_version"], weights};
}

/// A long list is cut into several attributes.
std::vector<std::string> weight_names(const Hdf5File& file, const std::string& group) {
  std::vector<std::string> names = file.texts(group, "weight_names");
  for (int chunk = 0;; ++chunk) {
    const std::vector<std::string> more = file.texts(group, fmt::format("weight_names{}", chunk));
    if (more.empty()) return names;
    names.insert(names.end(), more.begin(), more.end());
  }
}

bool belongs_to(const std::string& weight, const WeightPlace& place) {
  using enum WeightPlace::Direction;
  const std::string path = "/" + weight;
  if (!place.innermost.empty() && path.find("/" + place.innermost + "/") == std::string::npos) return false;
  return place.direction == Both ||
         (place.direction == Forward) == (path.find("/forward_") != std::string::npos);
}

KerasFile open_legacy_file(std::string content) {
  const auto file = std::make_shared<Hdf5File>(std::move(content));
  const std::vector<std::string> config = file->texts("/", "model_config");
  if (config.size() != 1) refuse("it holds no model, as when save_weights() wrote it; use model.save()");
  if (std::ssize(config[0]) > kLargestKerasConfig)
    refuse("its config is larger than {}", format_bytes(kLargestKerasConfig));
  const auto weights = [file](const WeightPlace& place) {
    const std::string group = "model_weights/" + place.outermost;
    std::vector<StoredTensor> tensors;
    for (const std::string& name : weight_names(*file, group)) {
      if (belongs_to(name, place)) tensors.push_back(file->tensor(group + "/" + name));
    }
    return tensors;
  };
  return {config[0], join(file->texts("/", "keras_version")), weights};
}

}  // namespace

KerasFile open_keras_file(const std::string& path) {
  if (fold_spelling(path).ends_with(".json")) return {traces::read_json_text(path, kLargestKerasConfig)};
  std::string content = read_file(path, kLargestKerasFile);
  return at_place(path, [&] {
    // Before 2.13, Keras wrote HDF5 under either name.
    KerasFile file = content.starts_with("PK") ? open_archive(content) : open_legacy_file(std::move(content));
    traces::check_json_depth(file.config);
    return file;
  });
}

}  // namespace tilesim::frontends
