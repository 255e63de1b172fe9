#include "traces/csv.hpp"

namespace tilesim::traces {

Csv& Csv::text(std::string_view cell) {
  const auto first = cell.find_first_not_of(' ');
  const bool is_formula = first != std::string_view::npos && cell.find_first_of("=+-@\t\r") == first;
  const bool quoted = cell.find_first_of(",;\"\t\r\n") != std::string_view::npos;
  if (quoted) content_ += '"';
  if (is_formula) content_ += '\'';
  for (const char letter : cell) content_.append(letter == '"' ? 2 : 1, letter);
  content_ += quoted ? "\"," : ",";
  return *this;
}

Csv& Csv::number(Index cell) {
  content_.append(std::to_string(cell)).push_back(',');
  return *this;
}

Csv& Csv::real(double cell) {
  content_ += fmt::format("{},", cell);
  return *this;
}

void Csv::end_row() { content_.back() = '\n'; }

}  // namespace tilesim::traces
