#include "base/error.hpp"

namespace tilesim {

void throw_input_error(fmt::string_view format, fmt::format_args arguments) {
  throw InputError(fmt::vformat(format, arguments));
}

void throw_internal_error(const char* broken_rule) {
  throw std::logic_error(fmt::format("internal error, expected that {}", broken_rule));
}

}  // namespace tilesim
