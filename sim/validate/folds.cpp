#include "sim/validate/folds.hpp"

#include <cmath>
#include <set>

namespace tilesim::sim {
namespace {

std::string flat_text(const Field& field) {
  std::string text = field.key + ":" + field.text + "(";
  for (const Field& item : field.items) text += flat_text(item);
  return text + ")";
}

/// Without the first axis, which is the batch, unless it is the only one.
std::string sample_shape(const Field& input) {
  const Field* given = input.is_map() ? input.find("shape") : &input;
  Field shape = given != nullptr ? *given : Field{};
  if (shape.items.size() > 1) shape.items.erase(shape.items.begin());
  return flat_text(shape);
}

}  // namespace

std::string model_identity(const Measurement& row) {
  if (!row.group.empty()) return row.group;
  if (row.model.is_text()) return row.model.text;
  std::string text;
  for (const Field& section : row.model.items) {
    if (section.key == "layers") text += flat_text(section);
    if (section.key != "inputs") continue;
    for (const Field& input : section.items) text += sample_shape(input);
  }
  return text;
}

// Multiples of the golden ratio follow no period, so no regular family of models falls into one fold.
std::vector<int> Folds::deal(const MeasurementSet& set) {
  constexpr double kGoldenRatio = 0.6180339887;
  std::set<std::string> seen;
  std::vector<int> folds;
  for (const Measurement& row : set.rows) {
    const std::string& model = *seen.insert(model_identity(row)).first;
    const double place = std::fmod(static_cast<double>(seen.size()) * kGoldenRatio, 1.0);
    folds.push_back(folds_.try_emplace(model, static_cast<int>(place * kFolds)).first->second);
  }
  return folds;
}

}  // namespace tilesim::sim
