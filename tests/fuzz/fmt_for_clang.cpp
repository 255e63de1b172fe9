// Debian's libfmt is built by GCC, which mangles this function's name otherwise than clang does.
#include <fmt/format.h>

template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
