#include <filesystem>

#include "base/file.hpp"
#include "base/words.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/migrate/review.hpp"
#include "traces/json.hpp"

namespace tilesim::sim {
namespace {

std::list<Source> read_sources(const std::vector<std::string>& paths) {
  std::list<Source> sources;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    std::string text = read_source(path);
    if (seen.insert(std::filesystem::weakly_canonical(path)).second)
      sources.emplace_back(path, std::move(text));
  }
  return sources;
}

/// An earlier original is never overwritten.
std::string keep_original(const Source& source) {
  std::string path = source.path() + ".orig";
  for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(path)); ++number)
    path = fmt::format("{}.orig{}", source.path(), number);
  replace_file(path, source.text());
  return path;
}

/// Returns the diff.
std::string fix_sources(const std::list<Source>& sources, const Console& console) {
  const Review review = review_package(sources);
  std::string diff;
  for (const Source& source : sources) {
    if (!review.fixes.contains(source.path())) continue;
    const Rewritten fixed = apply_edits(source, review.fixes.at(source.path()));
    const std::string original = keep_original(source);
    replace_file(source.path(), fixed.text);
    console.tell(fmt::format("rewrote {}; the original is {}", source.path(), original));
    diff += fixed.diff;
  }
  return diff;
}

std::string findings_json(const std::vector<Finding>& findings) {
  using traces::json_string;
  std::vector<std::string> objects;
  for (const Finding& finding : findings) {
    objects.push_back(fmt::format("\n    {{\"file\": {}, \"line\": {}, {}\"message\": {}}}",
                                  json_string(finding.file), finding.line,
                                  finding.rule.empty() ? "" : "\"rule\": " + json_string(finding.rule) + ", ",
                                  json_string(finding.message)));
  }
  return fmt::format("[{}{}]", join(objects, ","), objects.empty() ? "" : "\n  ");
}

int migrate_sources(const Arguments& arguments, const Console& console) {
  const std::string diff = arguments.has("fix") ? fix_sources(read_sources(arguments.operands), console) : "";
  const Review review = review_package(read_sources(arguments.operands));
  for (const Finding& note : review.notes)
    console.tell(fmt::format("note: {}:{}: {}", note.file, note.line, note.message));
  if (arguments.has("json")) {
    console.out(fmt::format("{{\n  \"findings\": {},\n  \"notes\": {},\n  \"diff\": {}\n}}\n",
                            findings_json(review.findings), findings_json(review.notes),
                            traces::json_string(diff)));
  } else {
    console.is_terminal ? console.show(diff) : console.out(diff);
    for (const Finding& finding : review.findings)
      console.show(fmt::format("{}:{}: {}: {}\n", finding.file, finding.line, finding.rule, finding.message));
    console.show(
        fmt::format("{} finding{}\n", review.findings.size(), review.findings.size() == 1 ? "" : "s"));
  }
  return review.findings.empty() ? kExitDone : kExitFailed;
}

const RegisterCommand kMigrateCommand({
    .name = "migrate",
    .operands = "FILE...",
    .summary = "Check, and with --fix rewrite, the C++ sources of an op package.",
    .option_groups = {json_options(),
                      {{"fix", "", "rename DEF_OPT and add missing properties; keeps FILE.orig"}}},
    .run = migrate_sources,
});

}  // namespace
}  // namespace tilesim::sim
