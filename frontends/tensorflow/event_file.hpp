#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tilesim::frontends {

struct EventRecords {
  std::vector<std::string_view> whole;
  bool is_cut = false;  ///< The file ends within a record, as when its writer still runs or was killed.
};

/// Refuses a wrong checksum.
EventRecords event_records(std::string_view content);

/// TensorFlow rotates and offsets a CRC-32C.
std::uint32_t masked_checksum(std::string_view bytes);

}  // namespace tilesim::frontends
