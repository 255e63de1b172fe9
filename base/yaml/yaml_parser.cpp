// The only file that knows yaml-cpp. It takes the parser's events, because the library's own tree lets
// duplicate keys pass and has neither merge keys nor limits.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "base/words.hpp"
#include "base/yaml/document.hpp"

namespace tilesim {
namespace {

/// A document's text, with Unix line ends, plain spaces and no byte-order mark.
class SourceText {
 public:
  SourceText(std::string text, std::string name, bool has_lines)
      : text_(std::move(text)), name_(std::move(name)), has_lines_(has_lines) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
    if (text_.find('\0') != std::string::npos) refuse("{}: is not UTF-8 text; save it as UTF-8", name_);
    // Text pasted from a web page has no-break spaces.
    replace_all("\xC2\xA0", ' ');
    replace_all("\r\n", '\n');
    replace_all("\r", '\n');
    if (is_json()) join_surrogates();
    check_indentation();
    check_brackets();
  }

  const std::string& text() const { return text_; }
  std::string place(int line) const { return has_lines_ ? fmt::format("{}:{}", name_, line + 1) : name_; }

  /// The start of a line, for a message.
  std::string excerpt(int line) const {
    constexpr std::size_t kLongestExcerpt = 60;
    const std::vector<std::string> lines = split(text_, '\n');
    return line < std::ssize(lines) ? std::string(trim(lines[line]).substr(0, kLongestExcerpt)) : "";
  }

  /// yaml-cpp would take the rest of the file into an unclosed quote.
  void check_quote(const YAML::Mark& mark) const {
    const char quote = text_.at(mark.pos);
    if (quote != '"' && quote != '\'') return;
    for (std::size_t at = mark.pos + 1; at < text_.size() && text_[at] != '\n'; ++at) {
      if (text_.compare(at, quote == '"' ? 1 : 2, quote == '"' ? "\\" : "''") == 0) {
        ++at;
      } else if (text_[at] == quote) {
        return;
      }
    }
    refuse("{}: the quote {} is not closed on its line", place(mark.line), quote);
  }

 private:
  void replace_all(std::string_view sequence, char letter) {
    std::string replaced;
    std::size_t from = 0;
    for (std::size_t at = 0; (at = text_.find(sequence, from)) != std::string::npos;
         from = at + sequence.size()) {
      replaced.append(text_, from, at - from).push_back(letter);
    }
    text_ = std::move(replaced.append(text_, from));
  }

  bool is_json() const { return trim(text_).starts_with('{'); }

  /// JSON escapes a letter beyond U+FFFF as two halves, which yaml-cpp refuses.
  void join_surrogates() {
    const auto half_at = [&](std::size_t at, unsigned first) -> std::optional<unsigned> {
      unsigned code = 0;
      if (at + 6 <= text_.size() && text_.compare(at, 2, "\\u") == 0)
        std::from_chars(&text_[at + 2], &text_[at + 6], code, 16);
      return (code & 0xFC00) == first ? std::optional(code - first) : std::nullopt;
    };
    std::string joined;
    for (std::size_t at = 0; at < text_.size();) {
      const auto high = half_at(at, 0xD800);
      const auto low = high ? half_at(at + 6, 0xDC00) : std::nullopt;
      const std::size_t length = low ? 12 : text_[at] == '\\' ? 2 : 1;
      joined += low ? fmt::format("\\U{:08X}", 0x10000 + *high * 0x400 + *low) : text_.substr(at, length);
      at += length;
    }
    text_ = std::move(joined);
  }

  void check_indentation() const {
    if (is_json() || text_.find('\t') == std::string::npos) return;
    std::istringstream lines(text_);
    std::string line;
    for (int number = 0; std::getline(lines, line); ++number) {
      const auto first = line.find_first_not_of(" \t");
      if (first != std::string::npos && line[first] != '#' && line.find('\t') < first) {
        refuse("{}: this line is indented with a tab; YAML takes only spaces", place(number));
      }
    }
  }

  /// yaml-cpp scans a whole run of opening brackets before it reports the first. This count includes those
  /// in comments and quotes, hence the margin.
  void check_brackets() const {
    constexpr int kMostOpenBrackets = 100 * kDeepestNesting;
    int open = 0;
    int line = 0;
    for (const char letter : text_) {
      if (letter == '\n') ++line;
      if (letter == '[' || letter == '{') ++open;
      if ((letter == ']' || letter == '}') && open > 0) --open;
      if (open > kMostOpenBrackets) refuse("{}: nested deeper than {} levels", place(line), kDeepestNesting);
    }
  }

  std::string text_;
  std::string name_;
  bool has_lines_;
};

void give_key(Field& field, const std::string& key) {
  field.key = key;
  if (!field.is_list()) return;
  for (Field& item : field.items) give_key(item, key);
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const SourceText& source) : source_(source), root_{.place = source.place(0)} {}

  Field take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A stray token makes yaml-cpp start empty documents at the same spot for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      refuse("{}: not valid YAML: a stray character", source_.place(mark.line));
    }
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(make(Field::Kind::Null, mark), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const std::string place = source_.place(mark.line);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse("{}: an alias may not stand inside its own anchor", place);
    charge(found->second, open_.size(), place);
    add(found->second, YAML::NullAnchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag == "!") source_.check_quote(mark);
    add(make(Field::Kind::Text, mark, value), anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({make(Field::Kind::List, mark), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({make(Field::Kind::Map, mark), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Field field;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Field> key;  ///< Read, and waiting for its value.
    std::set<std::string> keys;
    std::vector<Field> merged;
  };

  Field make(Field::Kind kind, const YAML::Mark& mark, const std::string& text = {}) {
    Field field{.kind = kind, .text = text, .place = source_.place(mark.line)};
    charge(field, open_.size(), field.place);
    return field;
  }

  void charge(const Field& field, std::size_t depth, const std::string& place) {
    if (depth >= kDeepestNesting) refuse("{}: nested deeper than {} levels", place, kDeepestNesting);
    values_ += field.weight();
    if (values_ > kMostDocumentValues) {
      refuse("{}: the file has more than {} values, with its aliases expanded", place, kMostDocumentValues);
    }
    for (const Field& item : field.items) charge(item, depth + 1, place);
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    for (const Field& map : closed.merged) {
      for (const Field& entry : map.entries()) {
        if (closed.keys.insert(entry.key).second) closed.field.items.push_back(entry);
      }
    }
    add(std::move(closed.field), closed.anchor);
  }

  void add(Field field, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge(field, 0, field.place);
      anchors_[anchor] = field;
    }
    if (open_.empty()) {
      set_root(std::move(field));
    } else if (Collection& parent = open_.back(); parent.field.is_list()) {
      parent.field.items.push_back(std::move(field));
    } else if (parent.key) {
      add_entry(parent, *std::exchange(parent.key, std::nullopt), std::move(field));
    } else {
      parent.key = std::move(field);
    }
  }

  void set_root(Field field) {
    if (field.is_null()) return;
    if (!root_.is_null()) field.reject("a second document starts here; a file holds one");
    root_ = std::move(field);
  }

  static void add_entry(Collection& map, const Field& key, Field value) {
    constexpr std::size_t kLongestKey = 256;
    constexpr std::size_t kMostKeys = 10'000;
    if (!key.is_text() || key.text.empty()) key.reject("a key must be a word");
    if (key.text.size() > kLongestKey) key.reject(fmt::format("a key has at most {} letters", kLongestKey));
    if (value.is_null() && std::isdigit(static_cast<unsigned char>(key.text.front())) != 0) {
      key.reject(
          fmt::format("'{}' stands alone after a comma; write a decimal point, not a comma", key.text));
    }
    if (map.keys.size() == kMostKeys) key.reject(fmt::format("a map has at most {} keys", kMostKeys));
    if (!map.keys.insert(key.text).second) key.reject(fmt::format("duplicate key '{}'", key.text));
    give_key(value, key.text);
    value.place = key.place;
    if (key.text != "<<") {
      map.field.items.push_back(std::move(value));
    } else {
      map.merged = value.is_list() ? value.items : std::vector{value};
    }
  }

  const SourceText& source_;
  Field root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Field> anchors_;
  Index values_ = 0;
  int document_start_ = -1;
};

Field parse_source(const SourceText& source) {
  std::istringstream stream(source.text());
  TreeBuilder builder(source);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const bool in_quote = error.msg == YAML::ErrorMsg::EOF_IN_SCALAR;
    const int line = std::max(error.mark.line, 0);
    const std::string excerpt = source.excerpt(line);
    refuse("{}: not valid YAML: {}{}", source.place(line), in_quote ? "a quote is not closed" : error.msg,
           excerpt.empty() ? "" : "\n  " + excerpt);
  }
  return builder.take_root();
}

}  // namespace

Field parse_document(std::string text, const std::string& source) {
  return parse_source({std::move(text), source, true});
}

Field parse_value(std::string text, const std::string& place) {
  return parse_source({std::move(text), place, false});
}

}  // namespace tilesim
