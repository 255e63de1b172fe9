#include <cmath>
#include <set>

#include "base/text.hpp"
#include "base/words.hpp"
#include "sim/config/architecture.hpp"
#include "sim/explore/sweep.hpp"
#include "traces/json.hpp"

namespace tilesim::sim {
namespace {

std::vector<std::string> range_values(const Field& range, const std::string& arch) {
  range.allow_keys({"from", "to", "step", "times"});
  tiles::Target target = load_target(arch);
  const std::string section = "arch.";
  const Unit unit = !range.key.starts_with(section) ? Unit::None : at_place(range.place, [&] {
    return settable_keys(target).number_at(range.key.substr(section.size())).unit;
  });
  const auto amount = [&](const Field& field) {
    const std::string& written = field.word();
    return at_place(field.where(), [&] { return parse_quantity(written, unit, target.clock); });
  };
  const double from = amount(range.at("from"));
  const double to = amount(range.at("to"));
  const Field* times = range.find("times");
  const Field* step = range.find("step");
  if (times != nullptr && step != nullptr) range.reject("a range has a 'step' or 'times', not both");
  const double stride = step != nullptr ? amount(*step) : 1;
  if (from > to)
    range.reject(fmt::format("the range from {} to {} is empty", range.at("from").text, range.at("to").text));
  if (stride <= 0) range.at("step").reject("must be above 0");
  if (times != nullptr && (times->number() <= 1 || from <= 0))
    times->reject("must be above 1, with 'from' above 0");

  // Rounding to 13 digits makes three steps of 0.1 end at 0.3.
  const auto value_at = [&](double index) {
    const double value = times != nullptr ? from * std::pow(times->number(), index) : from + index * stride;
    return std::isfinite(value) ? parse_number(fmt::format("{:.13g}", value)) : value;
  };
  if (value_at(kMostSweepPoints) <= to)
    range.reject(fmt::format("the range has more than {} values", kMostSweepPoints));
  std::vector<std::string> values{format_quantity(from, unit)};
  while (value_at(static_cast<double>(values.size())) <= to)
    values.push_back(format_quantity(value_at(static_cast<double>(values.size())), unit));
  return values;
}

}  // namespace

std::string setting_text(const Field& value) {
  if (value.is_null()) return "null";
  if (value.is_text()) {
    const bool plain = !value.text.empty() && value.text != "null" && trim(value.text) == value.text &&
                       value.text.find_first_of(",:#[]{}&*!|>'\"%@`~?\\\n\t") == std::string::npos;
    return plain ? value.text : traces::json_string(value.text);
  }
  std::vector<std::string> items;
  for (const Field& item : value.items)
    items.push_back((value.is_map() ? traces::json_string(item.key) + ": " : "") + setting_text(item));
  return value.is_map() ? "{" + join(items) + "}" : "[" + join(items) + "]";
}

std::vector<std::string> read_axis_values(const Field& entry, const std::string& arch) {
  if (entry.is_map()) return range_values(entry, arch);
  std::vector<std::string> values;
  std::set<std::string> seen;
  for (const Field& item : entry.is_text() ? std::vector{entry} : entry.list()) {
    values.push_back(setting_text(item));
    if (!seen.insert(values.back()).second) item.reject(fmt::format("{} is listed twice", values.back()));
  }
  if (values.empty()) entry.reject("the list of values is empty");
  return values;
}

}  // namespace tilesim::sim
