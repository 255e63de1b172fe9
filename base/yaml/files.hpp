#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/yaml/document.hpp"

namespace tilesim {

/// A folder of configs/, and what messages call one of its files.
struct Shelf {
  std::string_view folder;
  std::string_view noun;
};

inline constexpr Shelf kPresets{"arch", "preset"};
inline constexpr Shelf kBundledModels{"models", "bundled model"};

/// Of libtilesim, as it was loaded.
std::string library_path();

/// The folder's path, in the build tree or after installation.
std::string shelf_path(const Shelf& shelf);

/// The names of its files without their extensions, sorted.
std::vector<std::string> shelf_names(const Shelf& shelf);

/// The path of a user's file, taken relative to the file `beside`, or else of the shelf's file of that name.
std::string locate(const Shelf& shelf, const std::string& name_or_path, const std::string& beside = {});

/// "models/net.yaml" gives "net".
std::string file_stem(const std::string& path);

Field read_document(const std::string& path);

/// Refuses a document that does not say `format: 1`.
void check_format(const Field& document);

/// The file at `path` and those that it `extends`, the base first, each with its format checked.
std::vector<Field> read_with_bases(const Shelf& shelf, const std::string& path);

}  // namespace tilesim
