#include <algorithm>

#include "base/error.hpp"
#include "sim/migrate/review.hpp"

namespace tilesim::sim {
namespace {

/// Each with its line end.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1);
    lines.push_back(text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string diff_line(char sign, std::string_view line) {
  return fmt::format("{}{}{}", sign, line, line.ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
}

}  // namespace

Rewritten apply_edits(const Source& source, std::vector<Edit> edits) {
  std::ranges::stable_sort(edits, {}, &Edit::begin);
  Rewritten result{"", fmt::format("--- {0}\n+++ {0}\n", source.path())};
  auto edit = edits.begin();
  std::size_t old_line = 1;
  std::size_t new_line = 1;
  for (const std::string_view line : lines_of(source.text())) {
    const std::size_t begin = line.data() - source.text().data();
    const std::size_t end = begin + line.size();
    std::string changed;
    std::size_t at = begin;
    for (; edit != edits.end() && (edit->begin < end || end == source.text().size()); at = edit++->end)
      changed += source.text().substr(at, edit->begin - at) + edit->text;
    changed += source.text().substr(at, end - at);
    result.text += changed;
    const std::vector<std::string_view> lines = lines_of(changed);
    if (changed != line) {
      const bool is_kept = lines[0] == line;
      result.diff += fmt::format("@@ -{},1 +{},{} @@\n{}", old_line, new_line, lines.size(),
                                 diff_line(is_kept ? ' ' : '-', line));
      for (std::size_t i = is_kept ? 1 : 0; i < lines.size(); ++i) result.diff += diff_line('+', lines[i]);
    }
    ++old_line;
    new_line += lines.size();
  }
  return result;
}

}  // namespace tilesim::sim
