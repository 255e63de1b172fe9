#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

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

  /// Prints text that may hold users' names on `out`, without their control characters.
  void show(std::string_view text) const;
  /// Prints "tilesim: TEXT" as a line on `err`, in the same way.
  void tell(std::string_view text) const;
};

Console standard_console();

/// Runs a command line, given without the program's name, and returns the exit status.
int run_cli(const std::vector<std::string>& words, const Console& console);

}  // namespace tilesim::sim
