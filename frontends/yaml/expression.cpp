#include "frontends/yaml/expression.hpp"

#include <algorithm>
#include <cctype>
#include <compare>

#include "base/text.hpp"

namespace tilesim::frontends {
namespace {

constexpr std::size_t kLongestExpression = 400;

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool is_word_letter(char letter) { return is_name_letter(letter) || letter == '.'; }

bool is_numeral(std::string_view text) { return text.find_first_of("0123456789+-.") == 0; }

std::string truth_word(bool holds) { return holds ? "true" : "false"; }

Index divide(Index a, Index b, std::string_view sign) {
  if (b == 0) refuse("{} {} 0 divides by zero", a, sign);
  if (b == -1) return sign == "%" ? 0 : checked_mul(a, b);
  const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
  if (sign == "%") return a % b + (rounds_up ? b : 0);
  if (sign == "/" && a % b != 0) refuse("{} / {} is not a whole number; // rounds down", a, b);
  return a / b - (rounds_up ? 1 : 0);
}

/// Recursive descent, from the loosest operator to the tightest. Values are text.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view text, const std::function<std::string(const std::string&)>& lookup)
      : rest_(text), lookup_(lookup) {}

  std::string whole() {
    std::string value = conditional();
    if (!trim(rest_).empty()) refuse("expected an operator at '{}'", trim(rest_));
    return value;
  }

 private:
  /// Takes the first of `tokens` that comes next, and returns it; or nothing.
  std::string_view accept(std::initializer_list<std::string_view> tokens) {
    rest_ = trim(rest_);
    for (const std::string_view token : tokens) {
      if (!rest_.starts_with(token)) continue;
      const std::string_view after = rest_.substr(token.size());
      if (is_name_letter(token.back()) && !after.empty() && is_word_letter(after.front())) continue;
      rest_ = after;
      return token;
    }
    return {};
  }
  bool accepts(std::string_view token) { return !accept({token}).empty(); }
  void expect(std::string_view token) {
    if (!accepts(token)) refuse("expected '{}' at '{}'", token, rest_);
  }

  std::string conditional() {
    std::string value = either();
    if (!accepts("if")) return value;
    const bool holds = is_true(either());
    expect("else");
    std::string other = conditional();
    return holds ? value : other;
  }

  std::string either() {
    std::string value = both();
    while (accepts("or")) value = truth_word(is_true(both()) || is_true(value));
    return value;
  }

  std::string both() {
    std::string value = negation();
    while (accepts("and")) value = truth_word(is_true(negation()) && is_true(value));
    return value;
  }

  std::string negation() { return accepts("not") ? truth_word(!is_true(negation())) : comparison(); }

  std::string comparison() {
    std::string left = sum();
    const std::string_view sign = accept({"==", "!=", "<=", ">=", "<", ">"});
    if (sign.empty()) return left;
    const std::string right = sum();
    const bool of_words = (sign == "==" || sign == "!=") && !(is_numeral(left) && is_numeral(right));
    const std::partial_ordering order =
        of_words ? std::partial_ordering(left <=> right) : parse_number(left) <=> parse_number(right);
    if (sign == "!=") return truth_word(std::is_neq(order));
    if (std::is_eq(order)) return truth_word(sign.ends_with('='));
    return truth_word(sign.starts_with(std::is_lt(order) ? '<' : '>'));
  }

  std::string sum() {
    std::string value = product();
    for (std::string_view sign; !(sign = accept({"+", "-"})).empty();) {
      const Index term = checked_mul(parse_integer(product()), sign == "+" ? 1 : -1);
      value = std::to_string(checked_add(parse_integer(value), term));
    }
    return value;
  }

  std::string product() {
    std::string value = operand();
    for (std::string_view sign; !(sign = accept({"*", "//", "/", "%"})).empty();) {
      const Index left = parse_integer(value);
      const Index right = parse_integer(operand());
      value = std::to_string(sign == "*" ? checked_mul(left, right) : divide(left, right, sign));
    }
    return value;
  }

  std::string operand() {
    if (accepts("-")) return std::to_string(checked_mul(parse_integer(operand()), -1));
    const std::string_view opening = accept({"(", "${", "$"});
    if (opening.empty()) return take_while(is_word_letter);
    std::string value = opening == "(" ? conditional() : lookup_(take_while(is_name_letter));
    if (opening != "$") expect(opening == "(" ? ")" : "}");
    return value;
  }

  std::string take_while(bool (*belongs)(char)) {
    std::string word(rest_.begin(), std::ranges::find_if_not(rest_, belongs));
    if (word.empty()) refuse("expected a number or a $name at '{}'", rest_);
    rest_.remove_prefix(word.size());
    return word;
  }

  std::string_view rest_;
  const std::function<std::string(const std::string&)>& lookup_;
};

}  // namespace

bool is_expression(std::string_view text) {
  constexpr auto kNone = std::string_view::npos;
  if (text.find('$') != kNone) return true;
  return text.find_first_not_of("0123456789+-*/%() ") == kNone && text.find_first_of("+-*/%", 1) != kNone;
}

std::string evaluate_expression(std::string_view text,
                                const std::function<std::string(const std::string&)>& lookup) {
  if (text.size() > kLongestExpression) refuse("an expression has at most {} letters", kLongestExpression);
  return at_place(fmt::format("in '{}'", text), [&] { return ExpressionParser(text, lookup).whole(); });
}

bool is_true(std::string_view text) { return is_numeral(text) ? parse_integer(text) != 0 : parse_flag(text); }

bool is_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_name_letter);
}

}  // namespace tilesim::frontends
