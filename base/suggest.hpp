#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilesim {

/// Lower case, without '_', '-' and spaces: the form in which users' spellings of a word are compared.
std::string fold_spelling(std::string_view word);

/// The end of a message about an unknown word: "did you mean 'x'?", the choices if they are few, or both.
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

/// Refuses with "unknown WHAT 'word'; did you mean ...".
[[noreturn]] void refuse_unknown(std::string_view what, std::string_view word,
                                 const std::vector<std::string>& choices);

/// The position of `word` among `choices`, in any spelling; refuses any other word.
int choose(std::string_view what, std::string_view word, const std::vector<std::string>& choices);

}  // namespace tilesim
