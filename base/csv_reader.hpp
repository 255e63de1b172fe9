#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilesim {

struct CsvRecord {
  int line = 0;  ///< Where it starts, from 1.
  std::vector<std::string> cells;
};

/// The records of RFC 4180, with any line ends. Cells are trimmed, and those that are empty at the end of a
/// record are dropped, as are empty records. Refuses a quote that never ends, at its line of `source`.
std::vector<CsvRecord> read_csv(std::string_view text, char separator, const std::string& source);

}  // namespace tilesim
