#include "sim/config/architecture.hpp"

#include <span>

#include "base/text.hpp"
#include "base/words.hpp"
#include "base/yaml/files.hpp"
#include "sim/config/defaults.hpp"
#include "sim/config/evidence.hpp"

namespace tilesim::sim {
namespace {

/// Takes out the keys that are about the file, not the machine, and so are not inherited.
std::vector<Field> machine_entries(const Field& document) {
  std::vector<Field> entries = document.entries();
  std::erase_if(entries, [](const Field& entry) {
    return entry.key == "format" || entry.key == "extends" || entry.key == "name" ||
           entry.key == "description" || entry.key == "validation" || entry.key == "evidence";
  });
  return entries;
}

void check_keys_together(const tiles::Target& target) {
  if (target.tcm.reserved >= target.tcm.size) {
    refuse("memory.tcm.reserved ({}) leaves nothing of memory.tcm.size ({})",
           format_bytes(target.tcm.reserved), format_bytes(target.tcm.size));
  }
  if ((target.tcm.alignment & (target.tcm.alignment - 1)) != 0) {
    refuse("memory.tcm.alignment must be a power of two, and is {}", target.tcm.alignment);
  }
  const exchange::LinkSpec& links = target.links;
  for (const exchange::Wire& wire : {links.wire, links.rung, links.rack, links.host}) {
    // Slower links would overflow the kernel's time.
    constexpr double kLeastBandwidth = 1e6;
    if (wire.bandwidth > 0 && wire.bandwidth < kLeastBandwidth)
      refuse("a link's bandwidth must be at least 1 MB/s, and one is {} B/s; is its unit missing?",
             wire.bandwidth);
  }
  for (const double rate : {target.tiles.vector.reduce_bytes_per_cycle,
                            target.tiles.matrix.pack_bytes_per_cycle, target.tiles.shuffle_bytes_per_cycle}) {
    constexpr double kLeastRate = 1e-3;
    if (rate > 0 && rate < kLeastRate)
      refuse("a tile's bytes per cycle must be 0 or at least {}, and one such key is {}", kLeastRate, rate);
  }
  if (target.main.size > 0 && target.main.bandwidth == 0) {
    refuse("memory.main.size is set, so memory.main.bandwidth must be too");
  }
}

tiles::Target read_target(std::span<const Field> documents, const Settings& settings,
                          const std::string& path) {
  std::vector<std::vector<Field>> sources;
  sources.reserve(documents.size() + 1);
  for (const Field& document : documents) sources.push_back(machine_entries(document));
  sources.push_back(settings_of(settings, "arch"));

  tiles::Target target;
  const Field* name = documents.back().find("name");
  target.name = name != nullptr ? name->word() : file_stem(path);
  architecture_keys(target).read(sources, {"clock", "tiles.count", "memory.tcm.size"}, path);
  return target;
}

/// Leaves out the keys that say how a machine is used, and those on which no time depends.
std::vector<std::string> changed_keys(tiles::Target before, tiles::Target after) {
  const KeyTable old_keys = architecture_keys(before);
  const KeyTable new_keys = architecture_keys(after);
  std::vector<std::string> names;
  for (const Key& key : new_keys.keys()) {
    const bool counts = key.name != "chips" && key.name != "placement" && !key.name.starts_with("energy.") &&
                        !key.name.starts_with("area.");
    if (counts && key.show() != old_keys.at(key.name).show()) names.push_back(key.name);
  }
  return names;
}

/// The `validation` of the file or of its nearest base, and how `target` differs from that file.
void describe_validation(std::vector<Field> documents, tiles::Target& target, const std::string& path) {
  constexpr std::size_t kKeysNamed = 3;
  while (!documents.empty() && documents.back().find("validation") == nullptr) documents.pop_back();
  if (documents.empty()) {
    target.validation = "This architecture has been checked against no measurement.";
    return;
  }
  target.validation = documents.back().at("validation").word();
  std::vector<std::string> changed = changed_keys(read_target(documents, {}, path), target);
  if (changed.empty()) return;
  const std::string more =
      changed.size() > kKeysNamed ? fmt::format(" and {} more", changed.size() - kKeysNamed) : "";
  changed.resize(std::min(changed.size(), kKeysNamed));
  target.validation =
      fmt::format("An extrapolation, with {}{} changed. {}", join(changed), more, target.validation);
}

}  // namespace

tiles::Target load_target(const std::string& name_or_path, const Settings& settings) {
  const std::string path = locate(kPresets, name_or_path);
  std::vector<Field> documents = read_with_bases(kPresets, path);
  tiles::Target target = read_target(documents, settings, path);
  at_place(name_or_path, [&] { check_keys_together(target); });
  target.evidence = read_evidence(documents);
  target.notes = notes_on_defaults(documents, settings, target);
  describe_validation(std::move(documents), target, path);
  return target;
}

}  // namespace tilesim::sim
