#include "base/suggest.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/error.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostChoicesListed = 12;
constexpr std::size_t kLongestWordCompared = 200;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == b[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

const std::string& nearest(std::string_view word, const std::vector<std::string>& choices) {
  const std::string folded = fold_spelling(word.substr(0, kLongestWordCompared));
  return *std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    return edit_distance(folded, fold_spelling(std::string_view(choice).substr(0, kLongestWordCompared)));
  });
}

}  // namespace

std::string fold_spelling(std::string_view word) {
  std::string folded;
  for (const unsigned char letter : word) {
    if (letter != '_' && letter != '-' && letter != ' ') folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

std::string suggest(std::string_view word, const std::vector<std::string>& choices) {
  if (choices.empty()) return "there is none to choose from";
  std::string text = fmt::format("did you mean '{}'?", nearest(word, choices));
  if (choices.size() == 1 || choices.size() > kMostChoicesListed) return text;
  const char* separator = " The choices are ";
  for (const std::string& choice : choices) text += std::exchange(separator, ", ") + choice;
  return text;
}

void refuse_unknown(std::string_view what, std::string_view word, const std::vector<std::string>& choices) {
  refuse("unknown {} '{}'; {}", what, word, suggest(word, choices));
}

int choose(std::string_view what, std::string_view word, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, fold_spelling(word), fold_spelling);
  if (found == choices.end()) refuse_unknown(what, word, choices);
  return static_cast<int>(found - choices.begin());
}

}  // namespace tilesim
