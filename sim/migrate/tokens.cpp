#include "sim/migrate/tokens.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace tilesim::sim {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source) {}

  std::vector<Token> scan() {
    if (rest().starts_with("\xEF\xBB\xBF")) at_ = 3;
    while (at_ < source_.size()) {
      if (skip_splice()) continue;
      if (at_line_end()) {
        directive_ = 0;
        starts_line_ = true;
        advance(1);
      } else if (std::isspace(static_cast<unsigned char>(source_[at_])) != 0) {
        advance(1);
      } else if (rest().starts_with("\xC2\xA0")) {
        advance(2);  // A no-break space, as code that was copied from a web page has.
      } else if (rest().starts_with("//")) {
        while (!at_line_end()) skip_splice() || advance(1);
      } else if (rest().starts_with("/*")) {
        advance(2);
        advance_past("*/", "a comment");
      } else {
        read_token();
      }
    }
    return std::move(tokens_);
  }

 private:
  std::string_view rest() const { return source_.substr(at_); }
  bool at_line_end() const { return at_ == source_.size() || source_[at_] == '\n' || source_[at_] == '\r'; }

  bool advance(std::size_t count) {
    for (; count > 0 && at_ < source_.size(); --count, ++at_) {
      if (at_line_end() && !rest().starts_with("\r\n")) ++line_;
    }
    return true;
  }

  bool skip_splice() {
    if (rest().starts_with("\\\r\n")) return advance(3);
    return (rest().starts_with("\\\n") || rest().starts_with("\\\r")) && advance(2);
  }

  void advance_past(const std::string& closer, const char* what) {
    const std::size_t found = rest().find(closer);
    if (found == std::string_view::npos) refuse("line {}: {} starts here and never ends", line_, what);
    advance(found + closer.size());
  }

  /// An unclosed quote ends with its line, as an apostrophe in an #error does.
  std::string read_quoted() {
    const char quote = source_[at_++];
    std::string text;
    while (!at_line_end() && source_[at_] != quote) {
      if (skip_splice()) continue;
      const std::size_t length = source_[at_] == '\\' ? 2 : 1;
      text += rest().substr(0, length);
      advance(length);
    }
    if (!at_line_end()) ++at_;
    return text;
  }

  std::string read_raw_string() {
    const std::size_t quote = at_;
    advance_past("(", "a raw string");
    const std::size_t begin = at_;
    const std::string closer = fmt::format("){}\"", source_.substr(quote + 1, begin - quote - 2));
    advance_past(closer, "a raw string");
    return std::string(source_.substr(begin, at_ - closer.size() - begin));
  }

  void read_token() {
    if (std::exchange(starts_line_, false) && source_[at_] == '#') directive_ = ++directives_;
    Token token{Token::Kind::Other, {}, line_, at_, 0, directive_};
    if (is_word_letter(source_[at_])) {
      const bool is_number = std::isdigit(static_cast<unsigned char>(source_[at_])) != 0;
      token.kind = is_number ? Token::Kind::Other : Token::Kind::Word;
      while (at_ < source_.size() && (is_word_letter(source_[at_]) || (is_number && source_[at_] == '\'')))
        token.text += source_[at_++];
      if (token.text.ends_with('R') && token.text.size() <= 3 && rest().starts_with('"')) {
        token.kind = Token::Kind::String;
        token.text = read_raw_string();
      }
    } else if (source_[at_] == '"') {
      token.kind = Token::Kind::String;
      token.text = read_quoted();
    } else if (source_[at_] == '\'') {
      token.text = "'" + read_quoted() + "'";
    } else {
      token.text = source_[at_++];
    }
    token.end = at_;
    tokens_.push_back(std::move(token));
  }

  std::string_view source_;
  std::size_t at_ = 0;
  int line_ = 1;
  bool starts_line_ = true;
  int directive_ = 0;
  int directives_ = 0;
  std::vector<Token> tokens_;
};

/// Follows #if and its kin. Only a literal 0 is known to be false, so all other branches are read.
class Conditionals {
 public:
  void follow(Tokens line) {
    const auto is = [&](std::string_view word) { return line.size() > 1 && line[1].is(word); };
    const bool opens = is("if") || is("ifdef") || is("ifndef");
    const bool continues = !open_.empty() && (is("else") || is("elif"));
    if (continues || (is("endif") && !open_.empty())) open_.pop_back();
    if (opens || continues)
      open_.push_back({++branches_, is_dead() || (line.size() == 3 && line[2].is("0"))});
  }

  bool is_dead() const { return !open_.empty() && open_.back().dead; }

  void mark(Token& token) const {
    token.branch = open_.empty() ? 0 : open_.back().number;
    token.depth = static_cast<int>(open_.size());
  }

 private:
  struct Branch {
    int number;
    bool dead;
  };
  std::vector<Branch> open_;
  int branches_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  const std::vector<Token> all = Scanner(source).scan();
  std::vector<Token> live;
  Conditionals conditionals;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first, all.end(),
                                  [&](const Token& token) { return token.directive != first->directive; });
    if (first->directive != 0) conditionals.follow({first, end});
    for (; first != end; ++first) {
      if (!conditionals.is_dead()) conditionals.mark(live.emplace_back(*first));
    }
  }
  return live;
}

Bracketed read_brackets(Tokens tokens, bool angles) {
  // Far above any real macro or signature, and it bounds the work on a file of nothing but open brackets.
  constexpr std::size_t kMostTokens = 20'000;
  Bracketed found;
  int depth = 0;
  std::size_t item = 1;
  for (std::size_t at = 0; at < std::min(tokens.size(), kMostTokens); ++at) {
    const Token& token = tokens[at];
    if (token.is("(") || token.is("{") || token.is("[") || (angles && token.is("<"))) ++depth;
    if (token.is(")") || token.is("}") || token.is("]") || (angles && token.is(">"))) --depth;
    if (depth > 1 || (depth == 1 && !token.is(","))) continue;
    if (at > item) found.items.push_back(tokens.subspan(item, at - item));
    item = at + 1;
    if (depth > 0) continue;
    found.length = at + 1;
    return found;
  }
  return {};
}

std::string spell(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens) {
    const bool after_word = !text.empty() && is_word_letter(text.back()) && token.kind == Token::Kind::Word;
    if (after_word || text.ends_with(',')) text += ' ';
    text += token.kind == Token::Kind::String ? '"' + token.text + '"' : token.text;
  }
  return text;
}

}  // namespace tilesim::sim
