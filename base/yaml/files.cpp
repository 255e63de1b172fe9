#include "base/yaml/files.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestExtendsChain = 32;

fs::path shelf_file(const Shelf& shelf, const std::string& name) {
  const auto files = fs::directory_iterator(shelf_path(shelf));
  return fs::canonical(*std::find_if(
      begin(files), end(files), [&](const fs::directory_entry& file) { return file.path().stem() == name; }));
}

}  // namespace

std::string library_path() {
  Dl_info library{};
  ensure(dladdr(&kLongestExtendsChain, &library) != 0, "the library knows its own path");
  return fs::canonical(library.dli_fname);
}

std::string shelf_path(const Shelf& shelf) {
  // The build tree has the same lib/ and share/ as an installation.
  static const fs::path configs = fs::path(library_path()).parent_path().parent_path() / "share" / "tilesim";
  return configs / shelf.folder;
}

std::vector<std::string> shelf_names(const Shelf& shelf) {
  std::set<std::string> names;
  for (const auto& file : fs::directory_iterator(shelf_path(shelf))) {
    if (!file.is_directory()) names.insert(file.path().stem());
  }
  return {names.begin(), names.end()};
}

std::string locate(const Shelf& shelf, const std::string& name_or_path, const std::string& beside) {
  const fs::path path = fs::path(beside).parent_path() / name_or_path;
  std::error_code unreadable;
  const bool names_a_file = name_or_path.find_first_of("./") != std::string::npos;
  if (names_a_file || fs::is_regular_file(path, unreadable)) return path;
  const std::vector<std::string> names = shelf_names(shelf);
  if (fs::is_directory(path, unreadable) && std::ranges::count(names, name_or_path) == 0) return path;
  return shelf_file(shelf, names[choose(shelf.noun, name_or_path, names)]);
}

std::string file_stem(const std::string& path) { return fs::path(path).stem(); }

Field read_document(const std::string& path) {
  return parse_document(read_file(path, kLargestDocument), path);
}

void check_format(const Field& document) {
  if (document.is_null()) document.reject("the file is empty");
  const Field* format = document.find("format");
  if (format == nullptr) document.reject("the key 'format' is missing; start the file with 'format: 1'");
  if (format->integer() != 1) {
    format->reject(fmt::format("unknown version {}; this tilesim reads only 'format: 1'", format->text));
  }
}

std::vector<Field> read_with_bases(const Shelf& shelf, const std::string& path) {
  std::vector<Field> chain{read_document(path)};
  std::vector<std::string> paths{path};
  check_format(chain.back());
  while (const Field* extends = chain.back().find("extends")) {
    const std::string& name = extends->word();
    const std::string base = at_place(extends->where(), [&] { return locate(shelf, name, paths.back()); });
    std::error_code missing;
    if (std::ranges::any_of(paths, [&](const auto& seen) { return fs::equivalent(seen, base, missing); })) {
      extends->reject(fmt::format("'{}' leads back to this file, in a cycle", name));
    }
    if (paths.size() == kLongestExtendsChain) {
      extends->reject(fmt::format("more than {} files extend each other", kLongestExtendsChain));
    }
    std::string text = at_place(extends->where(), [&] { return read_file(base, kLargestDocument); });
    chain.push_back(parse_document(std::move(text), base));
    paths.push_back(base);
    check_format(chain.back());
  }
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace tilesim
