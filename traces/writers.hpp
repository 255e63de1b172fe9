#pragma once

#include <string>

#include "traces/json.hpp"
#include "traces/report.hpp"

// Each writer gives the whole text of one file or message.
namespace tilesim::traces {

class OutputFolder;

Json report_object(const Report& report);
std::string report_json(const Report& report);

std::string layers_csv(const Report& report);
std::string tiles_csv(const Report& report);
std::string liveness_csv(const Report& report);

std::string fabric_csv(const Report& report);
/// The part of report.json that is about the network on the chip.
Json fabric_object(const Report& report);

std::string chips_csv(const Report& report);
std::string links_csv(const Report& report);

/// The part of report.json that is about many chips.
Json pod_object(const Report& report);
/// The part of the terminal's summary that is; empty for one chip.
std::string pod_text(const Report& report);

/// In the Chrome trace format, which Perfetto opens.
std::string trace_json(const Report& report);

/// One screen for the terminal.
std::string summary_text(const Report& report);

/// For a report whose model does not fit: where, why, and what to try.
std::string overflow_text(const Report& report);

/// Adds every file that a run writes by default.
void add_report_files(const Report& report, OutputFolder& folder);

}  // namespace tilesim::traces
