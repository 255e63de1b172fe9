#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers and times as a spreadsheet saves them, in any locale.
namespace tilesim::sim {

/// What a table's other numbers say of its decimal mark.
struct DecimalMarks {
  bool point = false;
  bool comma = false;

  /// Learns from a cell that starts with a number which can be read in one way only.
  void note(std::string_view cell);
};

/// The cell, with its leading number as parse_number() takes it. Refuses one that has two readings.
std::string with_plain_number(std::string_view cell, const DecimalMarks& marks);

/// The seconds in one of this unit, or 0 for cycles. Nothing for any other word.
std::optional<double> seconds_in(std::string_view unit);

struct Timing {
  double amount = 0;
  bool in_cycles = false;  ///< Otherwise in seconds.
};

/// `unit` is that of the column or the row; a cell may have its own.
Timing read_timing_cell(std::string_view cell, std::string_view unit, const DecimalMarks& marks);

}  // namespace tilesim::sim
