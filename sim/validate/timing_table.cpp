#include "sim/validate/timing_table.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/csv_reader.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "sim/validate/timing_cell.hpp"

namespace tilesim::sim {
namespace {

struct Column {
  enum class Kind : std::uint8_t { Unnamed, RowKey, Setting, Settings, Time, Unit, Remark };
  Kind kind = Kind::Unnamed;
  std::string name;  ///< A key, or the unit of a time.
};

/// "time (ms)", "Latency [us]", "time_ms" and "ms" all give their unit.
std::optional<std::string> unit_in_heading(const std::string& heading) {
  std::string word = fold_spelling(heading);
  std::erase_if(
      word, [](char letter) { return std::string_view("()[]/,:").find(letter) != std::string_view::npos; });
  if (seconds_in(word)) return word;
  bool names_time = false;
  for (const std::string_view start : {"measured", "run", "time", "latency", "duration", "in"}) {
    if (!word.starts_with(start) || (!names_time && start == "in")) continue;
    word.erase(0, start.size());
    names_time = names_time || start != "run";
  }
  if (!names_time) return std::nullopt;
  if (!word.empty() && !seconds_in(word))
    refuse("'{}' in '{}' is not a unit of time; use s, ms, us, ns or cycles", word, heading);
  return word;
}

Column column_of(const std::string& heading) {
  using enum Column::Kind;
  static const std::map<std::string, Column> known{{"id", {RowKey, "id"}},
                                                   {"name", {RowKey, "id"}},
                                                   {"arch", {RowKey, "arch"}},
                                                   {"architecture", {RowKey, "arch"}},
                                                   {"model", {RowKey, "model"}},
                                                   {"layer", {RowKey, "layer"}},
                                                   {"group", {RowKey, "group"}},
                                                   {"totalbytes", {RowKey, "total_bytes"}},
                                                   {"batch", {Setting, "model.batch"}},
                                                   {"set", {Settings, "set"}},
                                                   {"unit", {Unit, "unit"}},
                                                   {"units", {Unit, "unit"}},
                                                   {"note", {Remark}},
                                                   {"notes", {Remark}},
                                                   {"comment", {Remark}},
                                                   {"comments", {Remark}},
                                                   {"", {Unnamed}}};
  if (const auto found = known.find(fold_spelling(heading)); found != known.end()) return found->second;
  if (heading.starts_with('#')) return {Remark};
  if (heading.find('.') != std::string::npos) {
    std::string key = heading.starts_with("set.") ? heading.substr(heading.find('.') + 1) : heading;
    // The names of layers are the user's own; all other keys are in lower case.
    if (!key.starts_with("layers."))
      std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return {Setting, key};
  }
  if (const std::optional<std::string> unit = unit_in_heading(heading)) return {Time, *unit};
  refuse(
      "unknown heading '{}'; use id, arch, model, layer, group, note, a key such as model.batch, or a time "
      "such as "
      "'time (ms)'. Start it with # to leave the column out",
      heading);
}

bool is_header(const CsvRecord& record) {
  return record.cells.size() > 1 && std::ranges::any_of(record.cells, [](const std::string& cell) {
           return fold_spelling(cell) == "model";
         });
}

/// The one that sets the heading 'model' apart, in the first line that has it.
char find_separator(std::string text) {
  std::erase(text, '"');
  std::ranges::replace(text, '\r', '\n');
  for (const std::string& line : split(text, '\n')) {
    for (const char separator : {',', ';', '\t', '|'}) {
      if (is_header({0, split(line, separator)})) return separator;
    }
  }
  return ',';
}

std::vector<CsvRecord> records_from_header(const std::string& path) {
  const std::string text = read_text_file(path, kLargestDocument);
  std::vector<CsvRecord> records = read_csv(text, find_separator(text), path);
  records.erase(records.begin(), std::ranges::find_if(records, is_header));
  if (records.empty())
    refuse("{}: no line has the headings; it needs at least 'model' and a time, as in 'arch,model,time (ms)'",
           path);
  return records;
}

/// Whether two neighbouring cells may be one number that a decimal comma parted, as in "1,5 ms".
bool is_parted_number(const std::string& first, const std::string& second) {
  constexpr std::string_view kDigits = "0123456789";
  const auto unit = second.find_first_not_of(kDigits);
  return first.find_first_not_of(kDigits) == std::string::npos && !second.empty() && unit != 0 &&
         (unit == std::string::npos || seconds_in(second.substr(unit)));
}

class TimingTable {
 public:
  explicit TimingTable(const std::string& path) : path_(path), records_(records_from_header(path)) {
    const CsvRecord header = records_.front();
    // A sheet that was pasted together repeats its header.
    std::erase_if(records_, [&](const CsvRecord& record) {
      return record.cells == header.cells || record.cells[0].starts_with("# ");
    });
    for (std::size_t index = 0; index < header.cells.size(); ++index)
      at_place(place_of(header, index), [&] { add_column(column_of(header.cells[index])); });
    if (first_of(Column::Kind::Time) == columns_.size())
      refuse("{}: no heading is a time, such as 'seconds', 'cycles' or 'time (ms)'",
             place_of(header, columns_.size()));
    for (const CsvRecord& record : records_) {
      for (std::size_t index = 0; index < std::min(record.cells.size(), columns_.size()); ++index) {
        if (columns_[index].kind == Column::Kind::Time) marks_.note(record.cells[index]);
      }
    }
  }

  Field document() const {
    Field rows{.kind = Field::Kind::List, .key = "rows", .place = path_};
    for (const CsvRecord& record : records_) rows.items.push_back(row_of(record));
    return {.kind = Field::Kind::Map, .items = {std::move(rows)}, .place = path_};
  }

 private:
  std::string place_of(const CsvRecord& record, std::size_t index) const {
    return fmt::format("{}:{}: column {}", path_, record.line, index + 1);
  }

  std::size_t first_of(Column::Kind kind) const {
    return std::ranges::find(columns_, kind, &Column::kind) - columns_.begin();
  }

  void add_column(const Column& column) {
    const auto is_same = [&](const Column& other) {
      return other.kind == column.kind && other.name == column.name;
    };
    if (!column.name.empty() && column.kind != Column::Kind::Time && std::ranges::any_of(columns_, is_same))
      refuse("an earlier column is '{}' too", column.name);
    columns_.push_back(column);
  }

  Field time_of(const CsvRecord& record) const {
    std::optional<std::size_t> timed;
    for (std::size_t index = 0; index < record.cells.size(); ++index) {
      if (columns_[index].kind != Column::Kind::Time || record.cells[index].empty()) continue;
      if (timed)
        refuse("{}: the row has two times; the other is in column {}", place_of(record, index), *timed + 1);
      timed = index;
    }
    if (!timed) refuse("{}: the row has no time", place_of(record, first_of(Column::Kind::Time)));
    std::string unit = columns_[*timed].name;
    if (const std::size_t own = first_of(Column::Kind::Unit);
        own < record.cells.size() && !record.cells[own].empty()) {
      const std::string& word = record.cells[own];
      if (!seconds_in(word))
        refuse("{}: '{}' is not a unit of time; use s, ms, us, ns or cycles", place_of(record, own), word);
      if (!unit.empty() && seconds_in(unit) != seconds_in(word))
        refuse("{}: the unit is '{}' here, and '{}' in the time's heading", place_of(record, own), word,
               unit);
      unit = word;
    }
    const std::string place = place_of(record, *timed);
    if (const std::size_t next = *timed + 1; next < record.cells.size() &&
                                             columns_[next].kind == Column::Kind::Remark &&
                                             is_parted_number(record.cells[*timed], record.cells[next]))
      refuse("{}: '{},{}' may be one number with a decimal comma; write a decimal point", place,
             record.cells[*timed], record.cells[next]);
    const Timing timing =
        at_place(place, [&] { return read_timing_cell(record.cells[*timed], unit, marks_); });
    return {Field::Kind::Text,
            timing.in_cycles ? "cycles" : "seconds",
            fmt::format("{:.15g}", timing.amount),
            {},
            place};
  }

  Field setting_of(std::string_view key, std::string_view value, const std::string& place) const {
    const bool is_number = value.find_first_of("0123456789") == 0;
    Field setting = parse_value(
        is_number ? at_place(place, [&] { return with_plain_number(value, marks_); }) : std::string(value),
        place);
    setting.key = key;
    return setting;
  }

  /// "model.batch=4; plan.dtype=float16", parted by semicolons or spaces.
  void add_settings(std::string cell, const std::string& place, Field& settings) const {
    std::ranges::replace(cell, ';', ' ');
    std::vector<std::string> pairs;
    for (const std::string& word : split(cell, ' ')) {
      if (word.empty() || word == "--set") continue;
      if (word.find('=') != std::string::npos) {
        pairs.push_back(word);
      } else if (pairs.empty()) {
        refuse("{}: expected KEY=VALUE, found '{}'", place, word);
      } else {
        pairs.back() += " " + word;
      }
    }
    for (std::string_view pair : pairs) {
      if (pair.ends_with(',')) pair.remove_suffix(1);
      const auto sign = pair.find('=');
      settings.put(setting_of(pair.substr(0, sign), pair.substr(sign + 1), place));
    }
  }

  Field row_of(const CsvRecord& record) const {
    Field row{.kind = Field::Kind::Map, .place = fmt::format("{}:{}", path_, record.line)};
    Field settings{.kind = Field::Kind::Map, .key = "set", .place = row.place};
    for (std::size_t index = 0; index < record.cells.size(); ++index) {
      const std::string& cell = record.cells[index];
      if (cell.empty()) continue;
      const std::string place = place_of(record, index);
      const Column column = index < columns_.size() ? columns_[index] : Column{};
      switch (column.kind) {
        case Column::Kind::RowKey: row.put({Field::Kind::Text, column.name, cell, {}, place}); break;
        case Column::Kind::Setting: settings.put(setting_of(column.name, cell, place)); break;
        case Column::Kind::Settings: add_settings(cell, place, settings); break;
        case Column::Kind::Unnamed:
          refuse("{}: '{}' has no heading; if a decimal comma split a number, quote it or write a point",
                 place, cell);
        default: break;
      }
    }
    row.put(time_of(record));
    row.put(std::move(settings));
    return row;
  }

  std::string path_;
  std::vector<CsvRecord> records_;
  std::vector<Column> columns_;
  DecimalMarks marks_;
};

}  // namespace

bool is_timing_table(const std::string& path) {
  const std::string extension = fold_spelling(std::filesystem::path(path).extension().string());
  return extension == ".csv" || extension == ".tsv";
}

Field read_timing_table(const std::string& path) { return TimingTable(path).document(); }

}  // namespace tilesim::sim
