#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.hpp"

namespace tilesim::traces {

inline constexpr std::array<std::string_view, 4> kAreaPartNames{"sram", "tile_logic", "fabric", "rest"};
inline constexpr std::array<std::string_view, 7> kEnergyPartNames{
    "arithmetic", "sram", "fabric", "main_memory", "links", "clock", "leakage"};

/// Counted events times the architecture's unit costs, over all chips.
struct Estimates {
  std::array<double, kAreaPartNames.size()> area_parts{};
  std::array<double, kEnergyPartNames.size()> energy_parts{};

  double area_mm2() const;
  double energy_joules() const;
};

/// Values for --set.
using Flags = std::map<std::string, std::string>;

/// One cause of a run's cycles or, if it does not fit, of its bytes.
struct Limit {
  std::string cause;
  std::string of;  ///< "cycles", "the fullest tile" or "main memory".
  double share = 0;
  std::string most_in;         ///< The layer or tensor with most of it; may be empty.
  Flags flags;                 ///< To try.
  std::optional<double> gain;  ///< Of --advise: samples a second with the flags, over those without.
};

/// Flags with which a model that did not fit was planned again, and fitted.
struct Remedy {
  Flags flags;
  double samples_per_second = 0;
  int chips = 1;
};

/// What is concluded from a run.
struct Findings {
  Estimates estimates;
  double main_bytes_per_second = 0;  ///< The roofline's slopes, over all chips.
  double exchange_bytes_per_second = 0;
  std::vector<Limit> limits;  ///< The largest first.
  bool remedies_were_sought = false;
  std::vector<Remedy> remedies;
  std::string largest_key;  ///< Of --largest; its value is among Report::settings.
};

}  // namespace tilesim::traces
