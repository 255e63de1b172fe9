#pragma once

#include "sim/cli/command.hpp"
#include "sim/runtime/job.hpp"
#include "traces/output_folder.hpp"

// Options that several commands have, and what they mean.
namespace tilesim::sim {

/// --arch and --set.
Options machine_options();
/// --shape and --const.
Options model_options();
/// --feed, --fetch, --weights, --loss and --seed.
Options tensor_options();
/// --json.
Options json_options();
/// --out.
Options folder_options();

/// The first operand as the model, with those of the options above that the command has.
JobSpec read_job_spec(const Arguments& arguments);

/// The value of --out.
std::string output_path(const Arguments& arguments, const std::string& fallback = "tilesim-out");

/// A program that calls the command gets its files in memory, and in a folder only with --out.
bool writes_files(const Arguments& arguments, const Console& console);

/// Takes the files to `path`, to a calling program, or to both.
traces::OutputFolder open_folder(const std::string& path, const Arguments& arguments, const Console& console);

/// Prints the JSON under --json. Otherwise prints the text, and a line that says where the files are.
void print_result(const std::string& json, const std::string& text, const std::string& whereabouts,
                  const Arguments& arguments, const Console& console);

/// Writes the tensors and the report's files, and prints the notes and the summary or the JSON. Returns the
/// exit status.
int deliver(JobResult result, traces::OutputFolder& folder, const Arguments& arguments,
            const Console& console);

}  // namespace tilesim::sim
