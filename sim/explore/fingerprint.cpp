#include "sim/explore/fingerprint.hpp"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

#include <filesystem>

#include "base/file.hpp"
#include "base/suggest.hpp"
#include "frontends/huggingface/huggingface.hpp"
#include "sim/explore/point.hpp"

namespace tilesim::sim {
namespace {

std::string file_digest(const std::string& path) { return digest(read_file(path, 8 * kGiB)); }

/// Leaves out comments and layout. Any word that names a file beside the document stands for that file too.
std::string meaning_of(const Field& field, const std::filesystem::path& folder) {
  std::string text = fmt::format("{}:{}{}:{}(", field.key.size(), field.key, field.text.size(), field.text);
  std::error_code not_a_file;
  if (field.is_text() && field.key != "extends" && is_regular_file(folder / field.text, not_a_file))
    text += file_digest(folder / field.text);
  for (const Field& item : field.items) text += meaning_of(item, folder);
  return text + ")";
}

std::string input_digest(const Shelf& shelf, const std::string& path) {
  // A sweep computes no values, so a SavedModel's variables do not count.
  if (std::error_code missing; std::filesystem::exists(path + "/saved_model.pb", missing))
    return file_digest(path + "/saved_model.pb");
  if (const std::string config = frontends::find_huggingface_config(path); !config.empty())
    return file_digest(config);
  const std::string extension = fold_spelling(std::filesystem::path(path).extension().string());
  if (shelf.folder != kPresets.folder && extension != ".yaml" && extension != ".yml")
    return file_digest(path);
  std::string text;
  for (const Field& document : read_with_bases(shelf, path))
    text += meaning_of(document, std::filesystem::path(document.place).parent_path());
  return digest(text);
}

}  // namespace

std::string digest(std::string_view content) {
  std::string text =
      to_string(boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(content.data(), content.size()));
  std::erase(text, '-');
  return text;
}

Fingerprinter::Fingerprinter() : build_(file_digest(library_path())) {}

const std::string& Fingerprinter::of_input(const Shelf& shelf, const std::string& name) {
  const auto [entry, is_new] = inputs_.try_emplace(fmt::format("{}:{}", shelf.folder, name));
  if (is_new) entry->second = input_digest(shelf, locate(shelf, name));
  return entry->second;
}

std::string Fingerprinter::operator()(const Point& point) {
  Point by_content = point;
  by_content.model = of_input(kBundledModels, point.model);
  by_content.arch = of_input(kPresets, point.arch);
  for (std::string& package : by_content.op_packages) {
    const auto [entry, is_new] = inputs_.try_emplace(package);
    if (is_new) entry->second = file_digest(package);
    package = entry->second;
  }
  return digest(build_ + run_command(by_content));
}

}  // namespace tilesim::sim
