// Prints tilesim(1), from the tables that --help prints. usage: tilesim_man_page VERSION
#include "sim/cli/command.hpp"

namespace {

constexpr std::string_view kHead = R"(.SH NAME
tilesim \- simulate neural networks on tiled AI accelerators
.SH SYNOPSIS
.B tilesim
.I COMMAND
.RI [ options ]
.SH DESCRIPTION
.B tilesim
compiles a model for a tiled accelerator, and simulates its time, its memory and, on request, its values.
.I MODEL
is a bundled model or a file: YAML, ONNX, a TensorFlow GraphDef or event file, or Keras JSON.
Start with
.BR "tilesim run resnet50" .
Every command takes
.BR \-\-help .
.SH COMMANDS
)";

constexpr std::string_view kTail = R"(.SH EXIT STATUS
0 done, 2 bad input or usage, 3 the model does not fit, 1 anything else.
.SH ENVIRONMENT
.TP
.B TILESIM_THREADS
The most threads to use; default: one for each core. Results do not depend on it.
.SH FILES
.TP
.IR PREFIX /share/tilesim
The presets and the bundled models.
.TP
.IR PREFIX /share/doc/tilesim
The manual, with the formats of all files.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '-': escaped += "\\-"; break;
      case '\\': escaped += "\\e"; break;
      case '\'':
      case '`': escaped += "\\(aq"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

void print_command(const tilesim::sim::Command& command) {
  fmt::print(".SS tilesim {} {}\n{}\n", roff(command.name), roff(command.operands), roff(command.summary));
  for (const tilesim::sim::Options& group : command.option_groups) {
    for (const tilesim::sim::Option& option : group) {
      fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}{}\n", roff("--" + option.name), roff(option.value),
                 roff(option.help), option.repeatable ? "; repeatable" : "");
    }
  }
}

}  // namespace

int main(int count, char** words) {
  fmt::print(".TH TILESIM 1 \"\" \"tilesim {}\"\n.nh\n.ad l\n{}", count > 1 ? words[1] : "", kHead);
  for (const auto& entry : tilesim::sim::commands()) print_command(entry.second);
  fmt::print("{}", kTail);
}
