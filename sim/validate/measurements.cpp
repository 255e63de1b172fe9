#include "sim/validate/measurements.hpp"

#include <set>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "base/yaml/quantity.hpp"
#include "frontends/yaml/model_file.hpp"
#include "sim/validate/timing_table.hpp"
#include "traces/json.hpp"

namespace tilesim::sim {
namespace {

std::string optional_word(const Field& map, std::string_view key) {
  const Field* field = map.find(key);
  return field == nullptr || field->is_null() ? "" : field->word();
}

double positive_quantity(const Field& field, Unit unit) {
  const std::string& text = field.word();
  const double value = at_place(field.where(), [&] { return parse_quantity(text, unit); });
  constexpr double kLeast = 1e-15;
  if (value < kLeast) field.reject(fmt::format("must be above 0, and is {}", text));
  return value;
}

/// As --set takes it.
std::string setting_text(const Field& value) {
  if (value.is_null()) value.reject("has no value");
  if (value.is_text()) return traces::json_string(value.text);
  std::vector<std::string> items;
  for (const Field& item : value.items)
    items.push_back((value.is_map() ? traces::json_string(item.key) + ": " : "") + setting_text(item));
  return value.is_map() ? "{" + join(items) + "}" : "[" + join(items) + "]";
}

/// A shelf's file keeps its name; a user's is relative to the measurement file.
std::string name_or_path_in(const Shelf& shelf, const Field& field, const std::string& file = {}) {
  const std::string& name = field.word();
  const std::string path = at_place(field.where(), [&] { return locate(shelf, name, file); });
  return path.ends_with(name) ? path : file_stem(path);
}

Field read_row_model(Field model, const std::string& file) {
  if (!model.is_map()) {
    model.text = name_or_path_in(kBundledModels, model, file);
    return model;
  }
  frontends::check_model_keys(model);
  if (model.find("format") != nullptr) check_format(model);
  if (const Field* base = model.find("extends"))
    base->reject("only a model in a file of its own may extend another");
  return model;
}

void read_timing(const Field& fields, Measurement& row) {
  const Field* seconds = fields.find("seconds");
  const Field* cycles = fields.find("cycles");
  if ((seconds == nullptr) == (cycles == nullptr)) fields.reject("a row needs either 'seconds' or 'cycles'");
  row.in_cycles = cycles != nullptr;
  row.measured = positive_quantity(row.in_cycles ? *cycles : *seconds, Unit::None);
  if (const Field* bytes = fields.find("total_bytes"))
    row.total_bytes = positive_quantity(*bytes, Unit::Size);
}

Measurement read_row(const Field& fields, const std::string& file, const std::string& arch) {
  fields.allow_keys(
      {"id", "arch", "model", "set", "layer", "group", "seconds", "cycles", "total_bytes", "note"});
  Measurement row{.id = optional_word(fields, "id"),
                  .place = fields.place,
                  .arch = arch.empty() ? name_or_path_in(kPresets, fields.at("arch"), file) : arch,
                  .model = read_row_model(fields.at("model"), file),
                  .layer = optional_word(fields, "layer"),
                  .group = optional_word(fields, "group")};
  if (const Field* settings = fields.find("set")) {
    for (const Field& setting : settings->entries()) row.settings[setting.key] = setting_text(setting);
  }
  read_timing(fields, row);
  return row;
}

traces::SetOrigin read_origin(const Field& document, const std::string& path) {
  traces::SetOrigin origin{.name = file_stem(path),
                           .source = optional_word(document, "source"),
                           .caveats = optional_word(document, "caveats")};
  if (const Field* provenance = document.find("provenance")) {
    const std::vector<std::string> kinds{"hardware", "vendor estimator"};
    const std::string& word = provenance->word();
    origin.provenance =
        kinds[at_place(provenance->where(), [&] { return choose("provenance", word, kinds); })];
  }
  if (const Field* bound = document.find("bound_percent"))
    origin.bound = positive_quantity(*bound, Unit::None) / 100;
  return origin;
}

}  // namespace

MeasurementSet read_measurements(const std::string& name_or_path, const std::string& arch,
                                 const Settings& settings) {
  const std::string path = locate(kMeasurements, name_or_path);
  const Field document = is_timing_table(path) ? read_timing_table(path) : read_document(path);
  if (document.is_null() || document.find("format") != nullptr) check_format(document);
  document.allow_keys({"format", "provenance", "source", "caveats", "bound_percent", "fitted", "rows"});
  MeasurementSet set{read_origin(document, path)};
  if (const Field* fitted = document.find("fitted")) set.was_fitted = fitted->flag();
  const Field& rows = document.at("rows");
  if (rows.list().empty()) rows.reject("there are none");
  const std::string common_arch =
      arch.empty() ? ""
                   : name_or_path_in(kPresets, {.kind = Field::Kind::Text, .text = arch, .place = "--arch"});
  std::set<std::string> ids;
  for (const Field& fields : rows.list()) {
    Measurement& row = set.rows.emplace_back(read_row(fields, path, common_arch));
    if (row.id.empty()) row.id = fmt::format("row {}", set.rows.size());
    if (!ids.insert(row.id).second) refuse("{}: an earlier row has the id '{}' too", row.place, row.id);
    for (const auto& [key, value] : settings) row.settings[key] = value;
  }
  return set;
}

}  // namespace tilesim::sim
