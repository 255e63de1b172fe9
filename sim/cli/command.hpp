#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/numbers.hpp"
#include "sim/cli/cli.hpp"

namespace tilesim::sim {

struct Option {
  std::string name;   ///< Without the dashes.
  std::string value;  ///< What --help calls its value, such as "NAME=FILE". Empty for a switch.
  std::string help;
  bool repeatable = false;
};

using Options = std::vector<Option>;

/// A parsed command line. The getters refuse a value of the wrong form, naming the option.
struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> options;

  bool has(const std::string& option) const { return options.contains(option); }
  std::vector<std::string> all(const std::string& option) const;
  std::string text(const std::string& option, const std::string& fallback = {}) const;
  /// A whole number of at least `least`.
  Index integer(const std::string& option, Index fallback, Index least) const;
  double number(const std::string& option, double fallback) const;
  /// The NAME=VALUE pairs of a repeated option. The last value of a name wins.
  std::map<std::string, std::string> bindings(const std::string& option) const;
};

struct Command {
  std::string name;
  /// As --help shows them, which also says how many there are: "A B", "[FILE]", "FILE...".
  std::string operands;
  std::string summary;
  std::vector<Options> option_groups;
  /// Returns the exit status. InputError and FitError become a message and theirs.
  std::function<int(const Arguments&, const Console&)> run;
};

/// Each command's file defines one of these at namespace scope.
struct RegisterCommand {
  explicit RegisterCommand(Command command);
};

/// By name.
const std::map<std::string, Command>& commands();

/// Parses the words after the command's name. With --help, the operands are not checked.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

std::string command_help(const Command& command);

}  // namespace tilesim::sim
