#include "sim/migrate/properties.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/words.hpp"

namespace tilesim::sim {
namespace {

std::string place_of(const Registration& registration) {
  return fmt::format("{}:{}", registration.source->path(), registration.macro->name->line);
}

void check_comparable(const std::vector<Registration>& registrations) {
  for (const Registration& one : registrations) {
    if (!one.doubt.empty()) refuse("the registration at {} is not understood: {}", place_of(one), one.doubt);
  }
  for (const Registration& one : registrations) {
    if (!std::ranges::equal(one.tensors, registrations[0].tensors, {}, &TensorPromise::is_output,
                            &TensorPromise::is_output))
      refuse("the implementations at {} and {} take different numbers of tensors", place_of(registrations[0]),
             place_of(one));
  }
}

std::string properties_text(const std::vector<Registration>& registrations, Tokens op) {
  const std::vector<TensorPromise>& first = registrations[0].tensors;
  const auto outputs = static_cast<std::size_t>(std::ranges::count(first, true, &TensorPromise::is_output));
  std::vector<std::string> names;
  for (std::size_t i = 0; i < first.size(); ++i)
    names.push_back(i >= outputs   ? fmt::format("\"in{}\"", i - outputs)
                    : outputs == 1 ? "\"*\""
                                   : fmt::format("\"out{}\"", i));
  const auto inputs = names.begin() + static_cast<std::ptrdiff_t>(outputs);
  std::vector<std::string> operands{spell(op)};
  operands.insert(operands.end(), inputs, names.end());
  std::vector<std::string> clauses{fmt::format("Op({})", join(operands))};
  if (outputs > 1) clauses.push_back(fmt::format("Outputs({})", join({names.begin(), inputs})));
  const auto add_clause = [&](const char* clause, auto field, auto value) {
    std::vector<std::string> agreed;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (std::ranges::all_of(registrations,
                              [&](const Registration& one) { return one.tensors[i].*field == value; }))
        agreed.push_back(names[i]);
    }
    if (!agreed.empty()) clauses.push_back(fmt::format("{}({})", clause, join(agreed)));
  };
  add_clause("Flat", &TensorPromise::layout, package::Layout::Flat);
  add_clause("Crouton", &TensorPromise::layout, package::Layout::Crouton);
  add_clause("Tcm", &TensorPromise::memory, package::Memory::Tcm);
  add_clause("MainMemory", &TensorPromise::memory, package::Memory::Main);
  return fmt::format("DEF_TENSOR_PROPERTIES({})", join(clauses));
}

/// The last registration among those under the fewest #ifs, so that every build that has the op sees its
/// properties.
const Registration& anchor_of(const std::vector<Registration>& registrations) {
  const Registration* anchor = registrations.data();
  for (const Registration& one : registrations) {
    if (one.macro->name->depth <= anchor->macro->name->depth) anchor = &one;
  }
  for (const Registration& one : registrations) {
    const Token& name = *one.macro->name;
    if (one.source == anchor->source && name.depth == anchor->macro->name->depth &&
        name.branch != anchor->macro->name->branch)
      refuse("the registrations at {} and {} stand in different branches of #if", place_of(one),
             place_of(*anchor));
  }
  return *anchor;
}

/// A line of its own after the macro, with the file's kind of line end. A `;` or `//` comment stays behind.
Edit line_after(const Source& source, const MacroUse& macro, const std::string& line) {
  const std::string& text = source.text();
  const std::size_t first_end = text.find_first_of("\r\n");
  const std::string newline = first_end == std::string::npos
                                  ? "\n"
                                  : text.substr(first_end, text.compare(first_end, 2, "\r\n") == 0 ? 2 : 1);
  std::size_t at = std::min(text.find_first_not_of(" \t;", macro.closer->end), text.size());
  const std::size_t line_end = std::min(text.find_first_of("\r\n", at), text.size());
  if (text.compare(at, 2, "//") == 0 && text[line_end - 1] != '\\') at = line_end;
  return {at, at, newline + line};
}

}  // namespace

NewProperties imply_properties(const std::vector<Registration>& registrations) {
  check_comparable(registrations);
  const Registration& anchor = anchor_of(registrations);
  const std::string text = properties_text(registrations, anchor.macro->arguments[1]);
  return {anchor.source, text, line_after(*anchor.source, *anchor.macro, text)};
}

}  // namespace tilesim::sim
