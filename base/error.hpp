#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace tilesim {

/// The user's files or flags are wrong. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// No program exists within the chip's memory. The program exits with status 3.
class FitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_input_error(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void throw_internal_error(const char* broken_rule);

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_input_error(format, fmt::make_format_args(arguments...));
}

/// Checks one of tilesim's own invariants, in every kind of build.
inline void ensure(bool holds, const char* rule) {
  if (!holds) throw_internal_error(rule);
}

/// Runs `work`, and puts `place` in front of any InputError that it throws.
template <typename Work>
decltype(auto) at_place(const std::string& place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const InputError& error) {
    if (place.empty()) throw;
    throw InputError(place + ": " + error.what());
  }
}

}  // namespace tilesim
