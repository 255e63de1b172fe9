#include "frontends/yaml/name_space.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"

namespace tilesim::frontends {

NameSpace::NameSpace(const Field& layers, const NameSpace* outer) : outer_(outer) { reserve_names(layers); }

void NameSpace::reserve_names(const Field& layers) {
  for (const Field& entry : layers.list()) {
    if (const Field* name = entry.find("name")) reserved_.insert(name->word());
    if (const Field* inner = entry.find("layers")) reserve_names(*inner);
  }
}

void NameSpace::bind_input(const std::string& local, const std::string& full) {
  reserved_.insert(local);
  bind(local, full);
}

std::string NameSpace::find(const std::string& reference) const {
  for (auto end = reference.size(); end != std::string::npos && end > 0;
       end = reference.find_last_of("/:", end - 1)) {
    const auto found = full_names_.find(reference.substr(0, end));
    if (found != full_names_.end()) return found->second + reference.substr(end);
  }
  return outer_ != nullptr ? outer_->find(reference) : std::string();
}

std::vector<std::string> NameSpace::resolve(const Field& references) const {
  std::vector<std::string> names;
  for (const std::string& reference : references.words()) {
    names.push_back(find(reference));
    if (!names.back().empty()) continue;
    if (reserved_.contains(reference)) {
      references.reject(fmt::format("the layer '{}' must come before its first use", reference));
    }
    at_place(references.where(), [&] { refuse_unknown("input or layer", reference, keys_of(full_names_)); });
  }
  return names;
}

std::string NameSpace::make_up(const std::string& word, const std::string& suffix) {
  int& uses = uses_[word + suffix];
  while (true) {
    std::string name = ++uses == 1 ? word : fmt::format("{}.{}", word, uses);
    if (!reserved_.contains(name) && !reserved_.contains(name + suffix)) return name;
  }
}

}  // namespace tilesim::frontends
