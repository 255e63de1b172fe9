// The commands, for a program that calls them. tilesim.hpp includes this.
#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

namespace tilesim {

/// Files' contents, by their names.
using Files = std::map<std::string, std::string>;

/// Puts a result's files into a folder as the commands do: all at once, and in place of an earlier result.
void write_files(const Files& files, const std::string& folder);

struct CommandOptions {
  /// Read in place of the files of these names: arrays, YAML and JSON, and ONNX, GraphDef and .keras models.
  Files files;
  /// Told what is under way, and the share of that which is done. It may be called on another thread.
  std::function<void(const std::string& task, double done)> progress;
  std::stop_token stop;  ///< After a request, the call soon throws.
};

struct CommandResult {
  int status = 0;                     ///< The exit status: 0, 1 for a failed check, or 3.
  std::string json;                   ///< What the command prints with --json,
  std::string text;                   ///< and without.
  std::vector<std::string> messages;  ///< What it says on standard error.
  Files files;                        ///< Its output folder.
};

/// Runs a command line, such as {"run", "resnet50", "--arch=ipu-bow"}, in this process. Nothing is printed,
/// and the output folder is written only with --out, which `sweep` and --vcd need.
CommandResult call_command(const std::vector<std::string>& words, const CommandOptions& options = {});

}  // namespace tilesim
