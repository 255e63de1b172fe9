#pragma once

#include <string>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim::traces {

/// Builds a CSV file cell by cell.
class Csv {
 public:
  /// Text that a spreadsheet would run as a formula gets a leading apostrophe.
  Csv& text(std::string_view cell);
  Csv& number(Index cell);
  Csv& real(double cell);
  void end_row();

  const std::string& content() const { return content_; }

 private:
  std::string content_;  // Every cell is followed by a comma, until end_row() replaces the last.
};

}  // namespace tilesim::traces
