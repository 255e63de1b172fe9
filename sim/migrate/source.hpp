#pragma once

#include <map>
#include <optional>
#include <set>

#include "sim/migrate/tokens.hpp"

namespace tilesim::sim {

/// A use of one of the package macros.
struct MacroUse {
  const Token* name = nullptr;
  const Token* closer = nullptr;
  std::vector<Tokens> arguments;
};

/// A function's declaration or definition.
struct Declaration {
  std::vector<Tokens> template_parameters;
  std::vector<Tokens> parameters;
  Tokens body;
};

/// One C++ file, read as far as the guidance needs. Nothing is compiled or run.
class Source {
 public:
  /// Also reads the headers that it includes in quotes, where they lie relative to it.
  Source(std::string path, std::string text);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() = default;

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }
  /// Those of the file itself, in order.
  const std::vector<MacroUse>& macros() const { return macros_; }
  /// Those of its headers.
  const std::vector<MacroUse>& included_macros() const { return included_macros_; }

  /// The text of a string literal, or of a constant that holds one; also within FROM_DEFAULT_PACKAGE().
  std::optional<std::string> string_value(Tokens expression) const;
  /// The type that `using`, `typedef` and `#define` make a name stand for.
  std::string resolve_type(std::string name) const;
  std::vector<Declaration> declarations(const std::string& function) const;

 private:
  void read_file_tokens(const std::string& path, std::string_view text, std::vector<MacroUse>& macros);
  void include(const std::string& from, const std::string& name);
  void note_definition(Tokens tokens, std::size_t at);

  struct Mention {
    Tokens file;
    std::size_t at;
  };

  std::string path_;
  std::string text_;
  std::vector<std::vector<Token>> files_;
  std::set<std::string> included_;
  std::vector<MacroUse> macros_;
  std::vector<MacroUse> included_macros_;
  std::map<std::string, std::set<std::string>> strings_;
  std::map<std::string, std::set<std::string>> aliases_;
  std::multimap<std::string, Mention> functions_;
};

/// Refuses a file that is too large, or is no text.
std::string read_source(const std::string& path);

}  // namespace tilesim::sim
