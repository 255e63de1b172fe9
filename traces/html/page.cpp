#include "traces/html/page.hpp"

#include <set>

#include "traces/html/assets.hpp"

namespace tilesim::traces {
namespace {

/// Replaces each of `letters` by its code, written as `format` says.
std::string escaped(std::string_view text, std::string_view letters, fmt::format_string<int> format) {
  std::string safe;
  safe.reserve(text.size());
  for (auto at = text.find_first_of(letters); at != std::string_view::npos;
       at = text.find_first_of(letters)) {
    safe.append(text.substr(0, at)).append(fmt::format(format, int{text[at]}));
    text.remove_prefix(at + 1);
  }
  return safe.append(text);
}

/// An inline module can import nothing, so the imported files come first and share its scope. Imports stand
/// at the top of a file.
void append_module(std::string_view name, std::set<std::string_view>& included, std::string& script) {
  if (!included.insert(name).second) return;
  std::string_view source = embedded_assets().at(name);
  while (source.starts_with("import ")) {
    const auto start = source.find("\"./") + 3;
    const auto end = source.find("\";\n", start);
    append_module(source.substr(start, end - start), included, script);
    source.remove_prefix(end + 3);
  }
  script += source;
}

}  // namespace

std::string html_page(std::string_view title, std::string_view script, std::string_view json) {
  std::set<std::string_view> included;
  std::string modules;
  append_module(script, included, modules);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{} - tilesim</title>
<style>{}</style>
</head>
<body>
<noscript>This page needs JavaScript. Its figures are also in the JSON and CSV files beside it.</noscript>
<script id="data" type="application/json">{}</script>
<script>{}</script>
<script type="module">{}</script>
</body>
</html>
)",
                     escaped(title, "<>&", "&#{};"), embedded_assets().at("page.css"),
                     escaped(json, "<", "\\u{:04x}"), embedded_assets().at("chart.min.js"), modules);
}

}  // namespace tilesim::traces
