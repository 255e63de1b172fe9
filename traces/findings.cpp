#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/words.hpp"
#include "traces/figures.hpp"
#include "traces/findings_writers.hpp"
#include "traces/terminal.hpp"

namespace tilesim::traces {
namespace {

template <std::size_t Size>
Json parts_object(const std::array<double, Size>& parts, const std::array<std::string_view, Size>& names) {
  Json object = Json::object();
  for (std::size_t part = 0; part < Size; ++part) object[std::string(names[part])] = parts[part];
  return object;
}

double watts(const Report& report) {
  return ratio(report.findings.estimates.energy_joules(), report.seconds());
}

}  // namespace

double Estimates::area_mm2() const { return std::accumulate(area_parts.begin(), area_parts.end(), 0.0); }

double Estimates::energy_joules() const {
  return std::accumulate(energy_parts.begin(), energy_parts.end(), 0.0);
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=.,/:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && word.front() != '=' && std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + join(split(word, '\''), R"('\'')") + "'";
}

std::string flags_text(const Flags& flags) {
  std::vector<std::string> words;
  for (const auto& [key, value] : flags)
    words.push_back("--set " + shell_word(fmt::format("{}={}", key, value)));
  return join(words, " ");
}

void add_findings(const Report& report, Json& object) {
  const Findings& findings = report.findings;
  object["energy_joules"] = findings.estimates.energy_joules();
  object["watts"] = watts(report);
  object["area_mm2"] = findings.estimates.area_mm2();
  object["energy_parts"] = parts_object(findings.estimates.energy_parts, kEnergyPartNames);
  object["area_parts"] = parts_object(findings.estimates.area_parts, kAreaPartNames);
  object["limits"] = Json::array();
  for (const Limit& limit : findings.limits) {
    object["limits"].push_back({{"cause", limit.cause},
                                {"share", limit.share},
                                {"of", limit.of},
                                {"most_in", limit.most_in},
                                {"try", flags_text(limit.flags)}});
    if (limit.gain) object["limits"].back()["gain"] = *limit.gain;
  }
  object["remedies"] = Json::array();
  for (const Remedy& remedy : findings.remedies) {
    object["remedies"].push_back({{"flags", flags_text(remedy.flags)},
                                  {"set", remedy.flags},
                                  {"samples_per_second", remedy.samples_per_second},
                                  {"chips", remedy.chips}});
  }
  if (findings.largest_key.empty()) return;
  object["largest"] = {{"key", findings.largest_key},
                       {"value", std::stoll(report.settings.at(findings.largest_key))}};
}

std::string estimates_text(const Report& report) {
  const Estimates& estimates = report.findings.estimates;
  if (estimates.area_mm2() == 0 && estimates.energy_joules() == 0)
    return "none: the architecture has no unit costs";
  return fmt::format("{} at {}; {:.1f} mm2", scaled(estimates.energy_joules(), "J"),
                     scaled(watts(report), "W"), estimates.area_mm2());
}

std::string limits_text(const Report& report) {
  const std::vector<Limit>& limits = report.findings.limits;
  if (limits.empty()) return {};
  std::vector<TextRow> rows;
  rows.reserve(limits.size());
  for (const Limit& limit : limits) {
    std::string advice = flags_text(limit.flags);
    if (limit.gain)
      advice += *limit.gain > 0 ? fmt::format(": {:.3f} times the samples/s", *limit.gain) : ": does not fit";
    rows.push_back({"  " + percent(limit.share), limit.cause, advice});
  }
  return fmt::format("  what limits this run, as a share of {}, and what to try:\n{}", limits.front().of,
                     text_table(rows, "rll"));
}

std::string remedies_text(const Report& report) {
  const Findings& findings = report.findings;
  if (!findings.remedies_were_sought) return {};
  if (findings.remedies.empty())
    return "  it was planned again with the likeliest flags, one at a time, and did not fit\n";
  std::vector<TextRow> rows;
  rows.reserve(findings.remedies.size());
  for (const Remedy& remedy : findings.remedies) {
    rows.push_back({"  " + flags_text(remedy.flags), rate_text(report, remedy.samples_per_second),
                    remedy.chips == report.chips ? "" : fmt::format("on {} chips", remedy.chips)});
  }
  return "  try one of these; each was planned again, and fits:\n" + text_table(rows, "lrl");
}

}  // namespace tilesim::traces
