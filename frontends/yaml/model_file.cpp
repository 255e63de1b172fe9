#include "frontends/yaml/model_file.hpp"

#include "base/yaml/files.hpp"

namespace tilesim::frontends {
namespace {

Field laid_over(const Field* base, const Field& section) {
  if (base == nullptr) return section;
  Field merged = *base;
  if (section.key == "layers") {
    merged.items = base->list();
    merged.items.insert(merged.items.end(), section.list().begin(), section.list().end());
    merged.kind = Field::Kind::List;
  } else if (section.is_map()) {
    for (const Field& entry : section.items) merged.put(entry);
  } else {
    merged = section;
  }
  return merged;
}

}  // namespace

void check_model_keys(const Field& document) {
  document.allow_keys({"format", "extends", "name", "description", "params", "dtype", "inputs", "blocks",
                       "layers", "outputs", "training", "plan"});
}

Field read_model_file(const std::string& path) {
  Field model;
  for (const Field& document : read_with_bases(kBundledModels, path)) {
    check_model_keys(document);
    const bool adds_layers = document.find("layers") != nullptr;
    const bool had_layers = model.find("layers") != nullptr;
    std::erase_if(model.items, [&](const Field& section) {
      return section.key == "name" || (adds_layers && section.key == "outputs");
    });
    for (const Field& section : document.entries()) model.put(laid_over(model.find(section.key), section));
    model.place = document.place;
    const Field* inputs = model.find("inputs");
    if (adds_layers && !had_layers && inputs != nullptr && inputs->entries().size() == 1)
      model.put({Field::Kind::Text, kFirstInputKey, inputs->items.front().key, {}, inputs->place});
  }
  return model;
}

}  // namespace tilesim::frontends
