// The commands for a program that calls them: their inputs and results may stay in memory.
#include <filesystem>

#include "base/held_files.hpp"
#include "base/interrupt.hpp"
#include "base/yaml/files.hpp"
#include "sim/api/commands.hpp"
#include "sim/cli/cli.hpp"

namespace tilesim {

CommandResult call_command(const std::vector<std::string>& words, const CommandOptions& options) {
  CommandResult result;
  const sim::Console console{
      .out = [&](std::string_view text) { result.text += text; },
      .err = [&](std::string_view text) { result.messages.emplace_back(text); },
      .result = &result,
      .progress = options.progress,
      .program = std::filesystem::path(library_path()).parent_path().parent_path() / "bin" / "tilesim"};
  const HeldFiles held(options.files);
  const Interruptible interruptible(options.stop);
  try {
    result.status = sim::dispatch(words, console);
  } catch (const FitError& error) {
    console.tell(error.what());
    result.status = sim::kExitDoesNotFit;
  }
  return result;
}

}  // namespace tilesim
