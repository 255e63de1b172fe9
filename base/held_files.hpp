#pragma once

#include <map>
#include <string>

namespace tilesim {

/// While it lives, the process reads these contents in place of the files of their names. That is how a
/// program hands a command a model or an array that it has in memory. Only one may live at a time.
class HeldFiles {
 public:
  explicit HeldFiles(const std::map<std::string, std::string>& contents);
  HeldFiles(const HeldFiles&) = delete;
  HeldFiles& operator=(const HeldFiles&) = delete;
  ~HeldFiles();
};

/// Null if no content is held for the path.
const std::string* held_file(const std::string& path);

/// Whether the path is held, or is that of a regular file.
bool is_file(const std::string& path);

}  // namespace tilesim
