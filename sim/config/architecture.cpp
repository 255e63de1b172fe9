#include "sim/config/architecture.hpp"

#include "base/text.hpp"
#include "sim/config/files.hpp"

namespace tilesim::sim {
namespace {

/// Takes out the keys that are about the file, not the machine, and so are not inherited.
std::vector<Field> machine_entries(const Field& document) {
  std::vector<Field> entries = document.entries();
  std::erase_if(entries, [](const Field& entry) {
    return entry.key == "format" || entry.key == "extends" || entry.key == "name" ||
           entry.key == "description";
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
  if (target.main.size > 0 && target.main.bandwidth == 0) {
    refuse("memory.main.size is set, so memory.main.bandwidth must be too");
  }
}

}  // namespace

tiles::Target load_target(const std::string& name_or_path, const Settings& settings) {
  const std::string path = locate(kPresets, name_or_path);
  const std::vector<Field> documents = read_with_bases(kPresets, path);
  std::vector<std::vector<Field>> sources;
  sources.reserve(documents.size() + 1);
  for (const Field& document : documents) sources.push_back(machine_entries(document));
  sources.push_back(settings_of(settings, "arch"));

  tiles::Target target;
  const Field* name = documents.back().find("name");
  target.name = name != nullptr ? name->word() : file_stem(path);
  architecture_keys(target).read(sources, {"clock", "tiles.count", "memory.tcm.size"}, path);
  at_place(name_or_path, [&] { check_keys_together(target); });
  return target;
}

}  // namespace tilesim::sim
