#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim::sim {

struct Token {
  enum class Kind { Word, String, Other };
  Kind kind = Kind::Other;
  std::string text;  ///< A string's is without its quotes.
  int line = 0;
  std::size_t begin = 0;  ///< In the source.
  std::size_t end = 0;
  int directive = 0;  ///< The number of the preprocessor line that it stands in; 0 for none.
  int branch = 0;     ///< The number of the innermost branch of an #if around it; 0 for none.
  int depth = 0;      ///< How many #ifs are around it.

  bool is(std::string_view spelling) const { return kind != Kind::String && text == spelling; }
};

using Tokens = std::span<const Token>;

/// C++ source without its comments and `#if 0` branches. Refuses a comment or raw string that never ends.
std::vector<Token> tokenize(std::string_view source);

/// What stands between the bracket that `tokens` starts with and its partner, split at the outermost commas.
/// With `angles`, < and > count as brackets.
struct Bracketed {
  std::vector<Tokens> items;
  std::size_t length = 0;  ///< In tokens, with both brackets; 0 if the bracket is never closed.
};
Bracketed read_brackets(Tokens tokens, bool angles);

/// As one would write them.
std::string spell(Tokens tokens);

}  // namespace tilesim::sim
