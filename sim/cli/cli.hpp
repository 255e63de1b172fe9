#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim {
struct CommandResult;
}

namespace tilesim::sim {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitDoesNotFit = 3;

/// Standard output and standard error.
struct Console {
  std::function<void(std::string_view)> out;
  std::function<void(std::string_view)> err;
  bool is_terminal = false;  ///< Whether a person watches `err`.
  /// Set if a program calls the command. It takes the files and the messages, and both the JSON and the text.
  CommandResult* result = nullptr;
  std::function<void(const std::string& task, double done)> progress;  ///< In place of the bar.
  std::string program = "/proc/self/exe";                              ///< What Slurm's nodes run.

  /// Prints text that may hold users' names on `out`, without their control characters.
  void show(std::string_view text) const;
  /// Prints "tilesim: TEXT" as a line on `err`, in the same way.
  void tell(std::string_view text) const;
};

Console standard_console();

/// Runs a command line, given without the program's name, and returns the exit status. Failures are thrown.
int dispatch(const std::vector<std::string>& words, const Console& console);

/// The same, but a failure becomes a message and its status.
int run_cli(const std::vector<std::string>& words, const Console& console);

}  // namespace tilesim::sim
