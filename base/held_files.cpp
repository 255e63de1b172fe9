#include "base/held_files.hpp"

#include <filesystem>

#include "base/error.hpp"

namespace tilesim {
namespace {

const std::map<std::string, std::string>* held_contents = nullptr;

}  // namespace

HeldFiles::HeldFiles(const std::map<std::string, std::string>& contents) {
  ensure(held_contents == nullptr, "only one command runs at a time");
  held_contents = &contents;
}

HeldFiles::~HeldFiles() { held_contents = nullptr; }

const std::string* held_file(const std::string& path) {
  return held_contents != nullptr && held_contents->contains(path) ? &held_contents->at(path) : nullptr;
}

bool is_file(const std::string& path) {
  std::error_code unreadable;
  return held_file(path) != nullptr || std::filesystem::is_regular_file(path, unreadable);
}

}  // namespace tilesim
