#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "sim/cli/cli.hpp"
#include "sim/runtime/main_memory.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {

void Console::show(std::string_view text) const { out(traces::printable(text)); }

void Console::tell(std::string_view text) const {
  if (result != nullptr) return err(traces::printable(text));
  err(fmt::format("tilesim: {}{}", traces::printable(text), text.ends_with('\n') ? "" : "\n"));
}

Console standard_console() {
  const auto out = [](std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
  };
  const auto err = [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); };
  return {out, err, isatty(STDERR_FILENO) != 0};
}

}  // namespace tilesim::sim

int tilesim::run_command_line(int count, char** words) {
  return sim::run_cli({words + 1, words + count}, sim::standard_console());
}
