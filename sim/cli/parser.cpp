// The only file that knows Boost.Program_options.
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include <algorithm>
#include <sstream>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "sim/cli/command.hpp"

namespace tilesim::sim {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

Options all_options(const Command& command) {
  Options options;
  for (const Options& group : command.option_groups)
    options.insert(options.end(), group.begin(), group.end());
  return options;
}

po::options_description describe_options(const Options& options) {
  po::options_description description("options", kHelpWidth);
  for (const Option& option : options) {
    const std::string help = option.help + (option.repeatable ? "; repeatable" : "");
    if (option.value.empty()) {
      description.add_options()(option.name.c_str(), help.c_str());
    } else {
      description.add_options()(option.name.c_str(), po::value<std::string>()->value_name(option.value),
                                help.c_str());
    }
  }
  description.add_options()("help,h", "show this text");
  return description;
}

std::vector<po::option> parse_words(const Options& options, const std::vector<std::string>& words) {
  // Without abbreviations, because a new option would break the scripts that use them.
  constexpr int kStyle = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  try {
    const po::options_description description = describe_options(options);
    return po::command_line_parser(words).options(description).style(kStyle).run().options;
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names{"--help"};
    for (const Option& option : options) names.push_back("--" + option.name);
    refuse_unknown("option", error.get_option_name(), names);
  } catch (const po::error& error) {
    refuse("{}", error.what());
  }
}

std::string usage_line(const Command& command) {
  return fmt::format("usage: tilesim {} {}{}[options]", command.name, command.operands,
                     command.operands.empty() ? "" : " ");
}

void check_operands(const Command& command, const std::vector<std::string>& operands) {
  std::vector<std::string> expected = split(command.operands, ' ');
  std::erase(expected, "");
  if (operands.size() < expected.size() && !expected[operands.size()].starts_with('[')) {
    refuse("{} is missing\n{}", expected[operands.size()], usage_line(command));
  }
  if (operands.size() > expected.size() && command.operands.find("...") == std::string::npos) {
    refuse("unexpected '{}'\n{}", operands[expected.size()], usage_line(command));
  }
}

}  // namespace

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) {
  const Options options = all_options(command);
  Arguments arguments;
  for (const po::option& parsed : parse_words(options, words)) {
    const std::string value = parsed.value.empty() ? "" : parsed.value.front();
    (parsed.string_key.empty() ? arguments.operands : arguments.options[parsed.string_key]).push_back(value);
  }
  if (arguments.has("help")) return arguments;
  for (const Option& option : options) {
    const bool single = !option.repeatable && !option.value.empty();
    if (single && arguments.all(option.name).size() > 1) refuse("--{} is given more than once", option.name);
  }
  check_operands(command, arguments.operands);
  return arguments;
}

std::string command_help(const Command& command) {
  std::ostringstream text;
  text << usage_line(command) << "\n\n"
       << command.summary << "\n\n"
       << describe_options(all_options(command));
  return text.str();
}

}  // namespace tilesim::sim
