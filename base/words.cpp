#include "base/words.hpp"

#include <utility>

namespace tilesim {

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  std::string_view gap;
  for (const std::string& word : words) text.append(std::exchange(gap, separator)).append(word);
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> words(1);
  for (const char letter : text) {
    if (letter == separator) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return words;
}

}  // namespace tilesim
