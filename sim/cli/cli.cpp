#include "sim/cli/cli.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "sim/cli/command.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

std::string general_help() {
  std::vector<traces::TextRow> rows;
  for (const auto& [name, command] : commands())
    rows.push_back({name + " " + command.operands, command.summary});
  return fmt::format(
      "tilesim simulates neural networks on tiled AI accelerators.\n\n"
      "usage: tilesim COMMAND [options]\n\n{}\n"
      "Start with 'tilesim run resnet50'. 'tilesim COMMAND --help' lists a command's options, and\n"
      "'tilesim --version' prints the version.\n"
      "Exit status: 0 done, 2 bad input or usage, 3 the model does not fit, 1 anything else.\n",
      traces::text_table(rows, "ll"));
}

}  // namespace

int dispatch(const std::vector<std::string>& words, const Console& console) {
  if (words.empty()) {
    console.err(general_help());
    return kExitBadInput;
  }
  const std::string& first = words.front();
  if (first == "--help" || first == "-h" || first == "help") {
    if (words.size() > 1 && commands().contains(words[1])) return dispatch({words[1], "--help"}, console);
    console.out(general_help());
    return kExitDone;
  }
  if (first == "--version") {
    console.out("tilesim " TILESIM_VERSION "\n");
    return kExitDone;
  }
  if (!commands().contains(first)) refuse_unknown("command", first, keys_of(commands()));
  const Command& command = commands().at(first);
  const Arguments arguments = parse_arguments(command, {words.begin() + 1, words.end()});
  if (!arguments.has("help")) return command.run(arguments, console);
  console.out(command_help(command));
  return kExitDone;
}

int run_cli(const std::vector<std::string>& words, const Console& console) {
  try {
    return dispatch(words, console);
  } catch (const InputError& error) {
    console.tell(error.what());
    return kExitBadInput;
  } catch (const FitError& error) {
    console.tell(error.what());
    return kExitDoesNotFit;
  } catch (const std::bad_alloc&) {
    console.tell("the host is out of memory");
  } catch (const std::exception& error) {
    console.tell(error.what());
  }
  return kExitFailed;
}

}  // namespace tilesim::sim
