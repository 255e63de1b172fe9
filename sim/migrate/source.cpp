#include "sim/migrate/source.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"

namespace tilesim::sim {
namespace {

constexpr Bytes kLargestSource = 16 * kMiB;
constexpr std::size_t kMostHeaders = 256;
/// How far before a function's name its template parameters may start.
constexpr std::size_t kLongestHead = 200;

bool is_package_macro(const Token& token) {
  const std::string& name = token.text;
  return token.kind == Token::Kind::Word && (name.starts_with("DEF_PACKAGE_OP") || name == "DEF_OPT" ||
                                             name == "DEF_OPT_WITH_FLAGS" || name == "DEF_TENSOR_PROPERTIES");
}

/// Adjacent literals are one string.
std::optional<std::string> literal_at_start(Tokens tokens) {
  std::optional<std::string> text;
  for (const Token& token : tokens) {
    if (token.kind != Token::Kind::String || token.directive != tokens[0].directive) break;
    text = text.value_or("") + token.text;
  }
  return text;
}

template <typename Table>
std::optional<std::string> sole_value(const Table& table, const std::string& name) {
  const auto found = table.find(name);
  if (found == table.end() || found->second.size() != 1) return std::nullopt;
  return *found->second.begin();
}

std::vector<Tokens> template_parameters_before(Tokens file, std::size_t name) {
  for (std::size_t at = name; at-- > 0 && name - at < kLongestHead;) {
    if (file[at].is(";") || file[at].is("{") || file[at].is("}")) break;
    if (file[at].is("template") && file[at + 1].is("<"))
      return read_brackets(file.subspan(at + 1), true).items;
  }
  return {};
}

}  // namespace

std::string read_source(const std::string& path) {
  std::string text = read_file(path, kLargestSource);
  if (text.find('\0') != std::string::npos)
    refuse("{}: it holds NUL bytes, so it is binary or UTF-16; save the source as UTF-8", path);
  return text;
}

Source::Source(std::string path, std::string text) : path_(std::move(path)), text_(std::move(text)) {
  included_.insert(std::filesystem::weakly_canonical(path_));
  read_file_tokens(path_, text_, macros_);
}

void Source::read_file_tokens(const std::string& path, std::string_view text, std::vector<MacroUse>& macros) {
  const Tokens tokens = files_.emplace_back(at_place(path, [&] { return tokenize(text); }));
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (token.kind != Token::Kind::Word) continue;
    const bool is_being_defined = at > 0 && token.directive != 0 && tokens[at - 1].is("define");
    if (token.directive != 0 && token.is("include") && tokens[at + 1].kind == Token::Kind::String) {
      include(path, tokens[at + 1].text);
    } else if (is_package_macro(token) && tokens[at + 1].is("(") && !is_being_defined) {
      Bracketed arguments = read_brackets(tokens.subspan(at + 1), false);
      if (arguments.length == 0)
        refuse("{}:{}: the bracket after {} is never closed", path, token.line, token.text);
      macros.push_back({&token, &tokens[at + arguments.length], std::move(arguments.items)});
    } else if (at > 0) {
      note_definition(tokens, at);
    }
  }
}

void Source::include(const std::string& from, const std::string& name) {
  const std::filesystem::path header = std::filesystem::path(from).parent_path() / name;
  std::error_code missing;
  if (!is_regular_file(header, missing) || included_.size() > kMostHeaders) return;
  if (included_.insert(canonical(header)).second)
    read_file_tokens(header, read_source(header), included_macros_);
}

void Source::note_definition(Tokens tokens, std::size_t at) {
  const std::string& name = tokens[at].text;
  const Token& before = tokens[at - 1];
  Tokens after = tokens.subspan(at + 1);
  const bool is_defined = before.is("define") && after[0].directive == before.directive;
  const bool follows_type = before.kind == Token::Kind::Word && !before.is("return") && !before.is("else");
  if (after[0].is("(") && follows_type && tokens[at].directive == 0) functions_.insert({name, {tokens, at}});
  if (after.size() > 2 && after[0].is("[") && after[1].is("]")) after = after.subspan(2);

  const bool is_initialised =
      after[0].is("=") || after[0].is("{") || (after[0].is("(") && follows_type && !before.is("define"));
  if (const auto text = literal_at_start(after.subspan(is_initialised ? 1 : 0));
      text && (is_defined || is_initialised))
    strings_[name].insert(*text);

  const auto is_lone_word = [](Tokens rest) {
    return rest.size() > 1 && rest[0].kind == Token::Kind::Word &&
           (rest[1].is(";") || rest[1].directive != rest[0].directive);
  };
  if (is_defined && is_lone_word(after)) aliases_[name].insert(after[0].text);
  if (before.is("using") && after[0].is("=") && is_lone_word(after.subspan(1)))
    aliases_[name].insert(after[1].text);
  if (before.is("typedef") && is_lone_word(after)) aliases_[after[0].text].insert(name);
}

std::optional<std::string> Source::string_value(Tokens expression) const {
  while (expression.size() > 3 && expression[0].is("FROM_DEFAULT_PACKAGE"))
    expression = expression.subspan(2, expression.size() - 3);
  if (expression.size() == 1 && expression[0].kind == Token::Kind::Word)
    return sole_value(strings_, expression[0].text);
  if (expression.empty() || expression.back().kind != Token::Kind::String) return std::nullopt;
  return literal_at_start(expression);
}

std::string Source::resolve_type(std::string name) const {
  constexpr int kMostAliases = 16;
  for (int step = 0; step < kMostAliases && aliases_.contains(name); ++step)
    name = sole_value(aliases_, name).value_or("");
  return name;
}

std::vector<Declaration> Source::declarations(const std::string& function) const {
  std::vector<Declaration> found;
  for (auto [entry, end] = functions_.equal_range(function); entry != end; ++entry) {
    const auto& [file, at] = entry->second;
    const Bracketed parameters = read_brackets(file.subspan(at + 1), true);
    const Tokens rest = file.subspan(at + 1 + parameters.length);
    const bool has_body = !rest.empty() && rest[0].is("{");
    found.push_back({template_parameters_before(file, at), parameters.items,
                     has_body ? rest.first(read_brackets(rest, false).length) : Tokens{}});
  }
  return found;
}

}  // namespace tilesim::sim
