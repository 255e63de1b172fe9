#include "frontends/tensorflow/event_file.hpp"

#include <bit>
#include <boost/crc.hpp>
#include <cstring>
#include <optional>

#include "base/error.hpp"

namespace tilesim::frontends {
namespace {

/// Takes `size` bytes and their checksum from the front. Nothing if the file ends first.
std::optional<std::string_view> take_checked(std::string_view& rest, std::uint64_t size) {
  std::uint32_t checksum = 0;
  if (rest.size() < sizeof checksum || size > rest.size() - sizeof checksum) return std::nullopt;
  const std::string_view bytes = rest.substr(0, size);
  std::memcpy(&checksum, rest.data() + size, sizeof checksum);
  if (checksum != masked_checksum(bytes)) refuse("not an event file, or a damaged one: a checksum is wrong");
  rest.remove_prefix(size + sizeof checksum);
  return bytes;
}

}  // namespace

std::uint32_t masked_checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xA282EAD8U;
}

EventRecords event_records(std::string_view content) {
  EventRecords records;
  while (!content.empty()) {
    std::uint64_t size = 0;
    std::optional<std::string_view> bytes = take_checked(content, sizeof size);
    if (bytes) std::memcpy(&size, bytes->data(), sizeof size);
    if (bytes) bytes = take_checked(content, size);
    records.is_cut = !bytes;
    if (records.is_cut) break;
    records.whole.push_back(*bytes);
  }
  return records;
}

}  // namespace tilesim::frontends
