#pragma once

#include <string>
#include <vector>

namespace tilesim::testing {

/// A fresh folder that is removed with this object, unless TILESIM_KEEP_TEST_FILES is set.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::string path(const std::string& name = ".") const { return root_ + "/" + name; }
  /// Makes any folders on the way, and returns the file's path.
  std::string write(const std::string& name, const std::string& content) const;
  std::string read(const std::string& name) const;
  /// The names in a subfolder, sorted.
  std::vector<std::string> list(const std::string& name = ".") const;

 private:
  std::string root_;
};

struct CliResult {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs a tilesim command line in this process.
CliResult cli(const std::vector<std::string>& words);

/// Writes `model` to model.yaml in the folder, and runs it with --json into the subfolder "out".
CliResult run_yaml(const TempFolder& folder, const std::string& model,
                   const std::vector<std::string>& options = {});

}  // namespace tilesim::testing
