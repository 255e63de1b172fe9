#pragma once

#include <optional>
#include <random>
#include <string>

// Changes that leave a file well formed, and so reach the code behind its parser.
namespace tilesim::testing {

/// Puts an extreme value in place of one number, or else one word of the text in place of another.
std::string mutate_text(std::string text, std::mt19937& random);

/// Changes, drops or repeats one field. Gives nothing if `bytes` are no protobuf message of that type.
std::optional<std::string> mutate_message(const std::string& type, const std::string& bytes,
                                          std::mt19937& random);

}  // namespace tilesim::testing
