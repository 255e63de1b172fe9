#include "frontends/formats/supported_ops.hpp"

#include "frontends/keras/keras.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/tensorflow/tensorflow.hpp"

namespace tilesim::frontends {

std::string supported_ops_page() {
  constexpr std::size_t kPageWidth = 120;
  std::string page =
      "# Supported ops\n\n"
      "`tilesim list --imports > docs/supported-ops.md` writes this page from the importers' tables.\n"
      "[Importing models](importing.md) says which forms of these ops are refused.\n";
  for (const Dialect* dialect : {&keras_dialect(), &onnx_dialect(), &tensorflow_dialect()}) {
    const std::set<std::string> ops = dialect->supported_ops();
    page += fmt::format("\n## {} ({})\n\n", dialect->name, ops.size());
    std::string line;
    for (const std::string& op : ops) {
      const std::string word = "`" + op + "`";
      if (line.size() + word.size() >= kPageWidth) page += std::exchange(line, {}) + "\n";
      line += (line.empty() ? "" : " ") + word;
    }
    page += line + "\n";
  }
  return page;
}

}  // namespace tilesim::frontends
