#include "sim/config/architecture.hpp"

#include <span>

#include "base/text.hpp"
#include "base/words.hpp"
#include "base/yaml/files.hpp"
#include "exchange/mesh.hpp"
#include "memory/dram_standards.hpp"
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

/// Moves the entries for single fields of matrix modes to `taken`, under their full names.
void take_mode_entries(std::vector<Field>& entries, const std::string& section, std::vector<Field>& taken) {
  const std::string wanted = std::string(kModeSection) + ".";
  for (auto entry = entries.begin(); entry != entries.end();) {
    const std::string name = section + entry->key;
    if ((name + ".").starts_with(wanted)) {
      taken.emplace_back(std::move(*entry)).key = name;
      entry = entries.erase(entry);
      continue;
    }
    if (entry->is_map() && wanted.starts_with(name + ".")) take_mode_entries(entry->items, name + ".", taken);
    ++entry;
  }
}

void check_dram(const tiles::Target& target) {
  if (target.main.dram.standard == memory::DramStandard::None) return;
  const memory::DramSpec dram = complete_dram(target.main, target.clock);
  if (dram.interleave % dram.burst != 0 || dram.row % dram.interleave != 0) {
    refuse(
        "memory.main.dram.burst ({}) must divide memory.main.dram.interleave ({}), and that "
        "memory.main.dram.row ({})",
        dram.burst, dram.interleave, dram.row);
  }
  if (2 * (dram.refresh + dram.precharge + dram.row_active + dram.access) > dram.refresh_interval) {
    refuse(
        "memory.main.dram.refresh_interval ({:.4g} cycles) must be at least twice the time to close a row, "
        "refresh and open "
        "it again; is its unit missing?",
        dram.refresh_interval);
  }
}

void lay_out_fabric(tiles::Target& target) {
  exchange::FabricSpec& fabric = target.fabric;
  if (fabric.topology == exchange::FabricTopology::Crossbar) return;
  fabric.mesh = std::make_shared<exchange::Mesh>(fabric, target.tiles.count, target.main, target.clock);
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
  for (const double rate :
       {target.tiles.vector.reduce_bytes_per_cycle, target.tiles.matrix.pack_bytes_per_cycle,
        target.tiles.shuffle_bytes_per_cycle, target.fabric.dma_bytes_per_cycle}) {
    constexpr double kLeastRate = 1e-3;
    if (rate > 0 && rate < kLeastRate)
      refuse("a tile's bytes per cycle must be 0 or at least {}, and one such key is {}", kLeastRate, rate);
  }
  if (target.main.size > 0 && target.main.bandwidth == 0) {
    refuse("memory.main.size is set, so memory.main.bandwidth must be too");
  }
  if (target.shared.size > 0 && target.shared.bandwidth == 0)
    refuse("memory.shared.size is set, so memory.shared.bandwidth must be too");
  check_dram(target);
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
  std::vector<std::vector<Field>> mode_entries(sources.size());
  for (std::size_t source = 0; source < sources.size(); ++source)
    take_mode_entries(sources[source], "", mode_entries[source]);
  architecture_keys(target).read(sources, {"clock", "tiles.count", "memory.tcm.size"}, path);
  KeyTable mode_keys;
  add_mode_keys(mode_keys, target);
  mode_keys.read(mode_entries);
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
  at_place(name_or_path, [&] {
    check_keys_together(target);
    lay_out_fabric(target);
  });
  target.evidence = read_evidence(documents);
  target.notes = notes_on_defaults(documents, settings, target);
  describe_validation(std::move(documents), target, path);
  return target;
}

tiles::Target with_settings(tiles::Target target, const Settings& settings) {
  architecture_keys(target).read({settings_of(settings, "arch")});
  lay_out_fabric(target);
  return target;
}

}  // namespace tilesim::sim
