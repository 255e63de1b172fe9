#pragma once

#include <string>
#include <string_view>

#include "traces/report.hpp"

namespace tilesim::traces {

class OutputFolder;
struct Generation;

/// One file that works offline: the style sheet, Chart.js, `json` as the page's data, and the module `script`
/// of assets/ with those that it imports. The script builds the whole body.
std::string html_page(std::string_view title, std::string_view script, std::string_view json);

/// `report_json` is the text of report.json, from which the page takes its figures.
std::string run_page(const Report& report, std::string_view report_json);

/// Adds generation.json and its page.
void add_generation_files(const Generation& generation, OutputFolder& folder);

}  // namespace tilesim::traces
