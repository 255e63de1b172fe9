#include "sim/cli/command.hpp"

#include "base/text.hpp"

namespace tilesim::sim {
namespace {

std::map<std::string, Command>& command_registry() {
  static std::map<std::string, Command> registry;
  return registry;
}

}  // namespace

RegisterCommand::RegisterCommand(Command command) {
  const std::string name = command.name;
  command_registry()[name] = std::move(command);
}

const std::map<std::string, Command>& commands() { return command_registry(); }

std::vector<std::string> Arguments::all(const std::string& option) const {
  return has(option) ? options.at(option) : std::vector<std::string>{};
}

std::string Arguments::text(const std::string& option, const std::string& fallback) const {
  return has(option) ? options.at(option).back() : fallback;
}

Index Arguments::integer(const std::string& option, Index fallback, Index least) const {
  if (!has(option)) return fallback;
  const Index value = at_place("--" + option, [&] { return parse_integer(text(option)); });
  if (value < least) refuse("--{}: must be at least {}, and is {}", option, least, value);
  return value;
}

double Arguments::number(const std::string& option, double fallback) const {
  return has(option) ? at_place("--" + option, [&] { return parse_number(text(option)); }) : fallback;
}

std::map<std::string, std::string> Arguments::bindings(const std::string& option) const {
  std::map<std::string, std::string> pairs;
  for (const std::string& word : all(option)) {
    // From the second letter, because a layer may be called "=1+1".
    const auto sign = word.find('=', 1);
    if (sign == std::string::npos || sign + 1 == word.size())
      refuse("--{} {}: expected NAME=VALUE", option, word);
    pairs[std::string(trim(word.substr(0, sign)))] = word.substr(sign + 1);
  }
  return pairs;
}

}  // namespace tilesim::sim
