#pragma once

#include <string>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim {

/// Refuses a file that cannot be read, or is larger than `limit`.
std::string read_file(const std::string& path, Bytes limit);

/// The same for UTF-8 text, which loses its byte-order mark.
std::string read_text_file(const std::string& path, Bytes limit);

/// Refuses a file that is known to be too large before it is read, as a pipe is not.
void check_file_size(const std::string& path, Bytes limit);

/// Throws std::system_error if not all of `content` arrives, as on a full disk.
void write_file(const std::string& path, std::string_view content);

/// The same, but a failure leaves an earlier file whole.
void replace_file(const std::string& path, std::string_view content);

}  // namespace tilesim
