#include "sim/migrate/registration.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tilesim::sim {
namespace {

using TypeBindings = std::map<std::string, std::string>;

bool has_token(Tokens tokens, std::string_view spelling) {
  return std::ranges::any_of(tokens, [&](const Token& token) { return token.is(spelling); });
}

Tokens before_default(Tokens tokens) {
  return {tokens.begin(), std::ranges::find_if(tokens, [](const Token& token) { return token.is("="); })};
}

/// A type without its namespaces and `const`, and then the parameter's name, if there is one.
std::vector<std::string> words_of(Tokens tokens) {
  std::vector<std::string> words;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].is("<") || tokens[at].is("["))
      at += std::max<std::size_t>(1, read_brackets(tokens.subspan(at), true).length) - 1;
    const bool is_namespace = at + 1 < tokens.size() && tokens[at + 1].is(":");
    if (tokens[at].kind == Token::Kind::Word && !tokens[at].is("const") && !is_namespace)
      words.push_back(tokens[at].text);
  }
  return words;
}

TypeBindings bind_template(const Declaration& declaration, const std::vector<Tokens>& arguments) {
  TypeBindings types;
  for (std::size_t i = 0; i < declaration.template_parameters.size(); ++i) {
    const Tokens whole = declaration.template_parameters[i];
    const Tokens head = before_default(whole);
    const std::vector<std::string> given =
        words_of(i < arguments.size() ? arguments[i] : whole.subspan(head.size()));
    if (head.empty()) continue;
    const std::string type = given.empty() ? "" : given.front();
    types[head.back().text] = i >= arguments.size() && types.contains(type) ? types.at(type) : type;
  }
  return types;
}

bool is_scalar_type(const std::string& type) {
  static const std::set<std::string> kScalars{"double",  "float",   "int",      "unsigned",
                                              "long",    "bool",    "Idx",      "size_t",
                                              "int32_t", "int64_t", "uint32_t", "uint64_t"};
  return kScalars.contains(type);
}

std::optional<TensorPromise> promise_of(const std::string& type, bool is_output) {
  using package::Layout;
  using package::Memory;
  if (type == "Tensor")
    return is_output ? TensorPromise{true, true, Layout::Flat, Memory::Main} : TensorPromise{false, true};
  if (type == "TensorShape") return TensorPromise{is_output};
  if (!type.ends_with("Tensor") && !type.ends_with("Tensor_TCM")) return std::nullopt;
  return TensorPromise{is_output, false,
                       type.find("Crouton") != std::string::npos ? Layout::Crouton : Layout::Flat,
                       type.ends_with("_TCM") ? std::optional(Memory::Tcm) : std::nullopt};
}

bool reads_stored_bytes(Tokens body, const std::string& tensor) {
  for (std::size_t at = 0; at + 2 < body.size(); ++at) {
    const std::string& member = body[at + 2].text;
    if (body[at].is(tensor) && body[at + 1].is(".") && (member == "data" || member.starts_with("raw_data")))
      return true;
  }
  return false;
}

/// Refuses a parameter that it does not understand.
std::vector<TensorPromise> read_parameters(const Declaration& declaration,
                                           const std::vector<Tokens>& arguments, const Source& home,
                                           Registration& registration) {
  const TypeBindings bound = bind_template(declaration, arguments);
  std::vector<TensorPromise> tensors;
  for (const Tokens whole : declaration.parameters) {
    const Tokens parameter = before_default(whole);
    const std::vector<std::string> words = words_of(parameter);
    if (words.empty() || has_token(parameter, "*") || has_token(parameter, "."))
      refuse("the parameter '{}' is no tensor or number", spell(parameter));
    const std::string type = bound.contains(words[0]) ? registration.source->resolve_type(bound.at(words[0]))
                                                      : home.resolve_type(words[0]);
    if (is_scalar_type(type)) continue;
    const bool is_output = has_token(parameter, "&") && !has_token(parameter, "const");
    const std::optional<TensorPromise> promise = promise_of(type, is_output);
    if (!promise) refuse("the type of '{}' is not known as a tensor type", spell(parameter));
    if (is_output && !tensors.empty() && !tensors.back().is_output)
      refuse("the output '{}' follows an input", spell(parameter));
    if (promise->is_generic && !is_output && reads_stored_bytes(declaration.body, words.back()))
      registration.raw_generic_input = words.back();
    tensors.push_back(*promise);
  }
  if (tensors.empty() || !tensors.front().is_output) refuse("the function has no output");
  return tensors;
}

void read_function(Tokens function, const std::list<Source>& all, Registration& registration) {
  const auto angle = std::ranges::find_if(function, [](const Token& token) { return token.is("<"); });
  const std::vector<Tokens> arguments = read_brackets({angle, function.end()}, true).items;
  registration.names_generic_type = std::ranges::any_of(arguments, [&](Tokens argument) {
    const std::vector<std::string> words = words_of(argument);
    return words.size() == 1 && registration.source->resolve_type(words[0]) == "Tensor";
  });
  if (registration.macro->name->directive != 0) refuse("it stands inside a #define");
  const std::vector<std::string> name = words_of({function.begin(), angle});
  if (name.size() != 1 || has_token({function.begin(), angle}, "(")) refuse("it is not a function's name");

  const Source* home = registration.source;
  for (auto other = all.begin(); other != all.end() && home->declarations(name[0]).empty(); ++other)
    home = &*other;
  const std::vector<Declaration> declarations = home->declarations(name[0]);
  if (declarations.empty()) refuse("none of the files declares {}", name[0]);
  const std::vector<TensorPromise> tensors = read_parameters(declarations[0], arguments, *home, registration);
  for (const Declaration& other : declarations) {
    if (read_parameters(other, arguments, *home, registration) != tensors)
      refuse("{} is overloaded", name[0]);
  }
  registration.tensors = tensors;
}

}  // namespace

bool is_registration(const MacroUse& macro) {
  return macro.name->is("DEF_PACKAGE_OP") || macro.name->text.starts_with("DEF_PACKAGE_OP_AND_");
}

std::string op_name(const Source& source, Tokens expression) {
  const bool is_constant =
      expression.size() == 1 && expression[0].kind == Token::Kind::Word && expression[0].directive == 0;
  const std::string name = source.string_value(expression).value_or(is_constant ? expression[0].text : "");
  return name.substr(name.rfind(':') + 1);
}

Registration read_registration(const Source& source, const MacroUse& macro, const std::list<Source>& all) {
  Registration registration{&source, &macro};
  try {
    if (macro.arguments.size() < 2) refuse("it needs a function and the op's name");
    Tokens function = macro.arguments[0];
    while (function.size() > 2 && function[0].is("(") && function.back().is(")"))
      function = function.subspan(1, function.size() - 2);
    registration.function = spell(function);
    registration.op = op_name(source, macro.arguments[1]);
    if (registration.op.empty())
      refuse("its op's name, {}, is no string or constant", spell(macro.arguments[1]));
    read_function(function, all, registration);
  } catch (const InputError& error) {
    registration.doubt = error.what();
  }
  return registration;
}

}  // namespace tilesim::sim
