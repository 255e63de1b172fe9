#include "base/csv_reader.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tilesim {

std::vector<CsvRecord> read_csv(std::string_view text, char separator, const std::string& source) {
  std::vector<CsvRecord> records;
  int line = 1;
  CsvRecord record{line};
  std::string cell;
  bool is_quoted = false;
  const auto end_cell = [&] { record.cells.emplace_back(trim(std::exchange(cell, {}))); };
  const auto end_record = [&] {
    end_cell();
    while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
    if (!record.cells.empty()) records.push_back(std::move(record));
    record = {line};
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    const bool ends_line = letter == '\n' || (letter == '\r' && next != '\n');
    line += ends_line ? 1 : 0;
    if (letter == '"' && is_quoted && next == '"') {
      cell += text[++at];
    } else if (letter == '"' && (is_quoted || trim(cell).empty())) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (letter != separator && !ends_line)) {
      cell += letter;
    } else if (ends_line) {
      end_record();
    } else {
      end_cell();
    }
  }
  if (is_quoted)
    refuse("{}:{}: column {}: a quote is never closed", source, record.line, record.cells.size() + 1);
  end_record();
  return records;
}

}  // namespace tilesim
