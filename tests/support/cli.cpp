#include "tests/support/cli.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/file.hpp"
#include "sim/cli/cli.hpp"

namespace tilesim::testing {

TempFolder::TempFolder() : root_(std::filesystem::temp_directory_path() / "tilesim-test-XXXXXX") {
  ensure(mkdtemp(root_.data()) != nullptr, "a temporary folder can be made");
}

TempFolder::~TempFolder() {
  if (std::getenv("TILESIM_KEEP_TEST_FILES") == nullptr) std::filesystem::remove_all(root_);
}

std::string TempFolder::write(const std::string& name, const std::string& content) const {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  write_file(path(name), content);
  return path(name);
}

std::string TempFolder::read(const std::string& name) const { return read_file(path(name), kGiB); }

std::vector<std::string> TempFolder::list(const std::string& name) const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path(name)))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

CliResult cli(const std::vector<std::string>& words) {
  CliResult result;
  result.status = sim::run_cli(words, {[&](std::string_view text) { result.out += text; },
                                       [&](std::string_view text) { result.err += text; }});
  return result;
}

CliResult run_yaml(const TempFolder& folder, const std::string& model,
                   const std::vector<std::string>& options) {
  std::vector<std::string> words{"run", folder.write("model.yaml", model), "--json", "--out",
                                 folder.path("out")};
  words.insert(words.end(), options.begin(), options.end());
  return cli(words);
}

}  // namespace tilesim::testing
