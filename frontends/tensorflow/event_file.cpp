#include "frontends/tensorflow/event_file.hpp"

#include <bit>
#include <boost/crc.hpp>
#include <cstring>

#include "base/error.hpp"

namespace tilesim::frontends {
namespace {

/// TensorFlow rotates and offsets a CRC-32C.
std::uint32_t masked_checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xA282EAD8U;
}

/// Takes `size` bytes and their checksum from the front.
std::string_view take_checked(std::string_view& rest, std::uint64_t size) {
  std::uint32_t checksum = 0;
  if (rest.size() < sizeof checksum || size > rest.size() - sizeof checksum)
    refuse("this event file is truncated");
  const std::string_view bytes = rest.substr(0, size);
  std::memcpy(&checksum, rest.data() + size, sizeof checksum);
  if (checksum != masked_checksum(bytes)) refuse("not an event file, or a damaged one: a checksum is wrong");
  rest.remove_prefix(size + sizeof checksum);
  return bytes;
}

}  // namespace

std::vector<std::string_view> event_records(std::string_view content) {
  std::vector<std::string_view> records;
  while (!content.empty()) {
    std::uint64_t size = 0;
    std::memcpy(&size, take_checked(content, sizeof size).data(), sizeof size);
    records.push_back(take_checked(content, size));
  }
  return records;
}

}  // namespace tilesim::frontends
