#include "sim/config/defaults.hpp"

#include <algorithm>

#include "base/words.hpp"

namespace tilesim::sim {
namespace {

/// Whether the entry, nested or dotted, gives a key that starts so.
bool speaks_of(const Field& entry, std::string_view start) {
  if (entry.key.starts_with(start)) return true;
  if (!start.starts_with(entry.key + ".") || !entry.is_map()) return false;
  return std::ranges::any_of(
      entry.items, [&](const Field& item) { return speaks_of(item, start.substr(entry.key.size() + 1)); });
}

}  // namespace

std::vector<std::string> notes_on_defaults(const std::vector<Field>& documents, const Settings& settings,
                                           const tiles::Target& target) {
  std::vector<Field> entries = settings_of(settings, "arch");
  for (const Field& document : documents)
    entries.insert(entries.end(), document.items.begin(), document.items.end());
  std::vector<std::string> parts;
  const auto check = [&](std::string_view key, bool matters, std::string_view outcome) {
    if (matters && std::ranges::none_of(entries, [&](const Field& entry) { return speaks_of(entry, key); }))
      parts.push_back(fmt::format("{} ({})", outcome, key));
  };
  const bool has_fabric = target.tiles.count > 1;
  check("tiles.matrix.modes", true, "there is no matrix unit");
  check("tiles.vector", true,
        fmt::format("the vector unit is one worker of {} bytes", target.tiles.vector.bytes));
  check("memory.main.size", true, "there is no main memory");
  check("memory.main.latency", target.main.size > 0, "main memory has no latency");
  check("exchange.latency", has_fabric, "the exchange has no latency");
  check("exchange.sync_latency", has_fabric, "barriers are free");
  check("tiles.code", target.main.size == 0, "code takes no memory");
  check("energy", true, "work takes no energy");
  check("area", true, "the chip has no area");
  if (parts.empty()) return {};
  return {fmt::format("{} leaves keys at their defaults, so {}", target.name, join(parts, "; "))};
}

}  // namespace tilesim::sim
