// What the reports say about chips, links and collectives.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "traces/csv.hpp"
#include "traces/figures.hpp"
#include "traces/terminal.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {
namespace {

constexpr std::size_t kCollectivesShown = 3;

/// All zero if no link carried anything.
LinkReport busiest_link(const Report& report) {
  return report.links.empty() ? LinkReport{} : std::ranges::max(report.links, {}, &LinkReport::busy_cycles);
}

Json collective_object(const Report& report, const CollectiveReport& collective) {
  return {{"name", collective.name},
          {"op", collective.op},
          {"algorithm", collective.algorithm},
          {"members", collective.members},
          {"bytes", collective.bytes},
          {"rounds", collective.rounds},
          {"busiest_link_bytes", collective.busiest_link_bytes},
          {"runs", collective.runs},
          {"cycles", collective.cycles},
          {"bytes_per_second", bytes_per_second(report, collective)}};
}

std::string collectives_table(const Report& report) {
  std::vector<CollectiveReport> slowest = report.collectives;
  std::ranges::stable_sort(slowest, std::greater(), [](const auto& one) { return one.cycles * one.runs; });
  slowest.resize(std::min(slowest.size(), kCollectivesShown));
  std::vector<TextRow> rows{{"slowest collectives", "op", "algorithm", "rounds", "bytes", "cycles", "rate"}};
  for (const CollectiveReport& one : slowest) {
    rows.push_back({one.name, one.op, one.algorithm, grouped(one.rounds), format_bytes(one.bytes),
                    grouped(one.cycles), scaled(bytes_per_second(report, one), "B/s")});
  }
  return slowest.empty() ? "" : text_table(rows, "lllrrrr") + "\n";
}

}  // namespace

Json pod_object(const Report& report) {
  Json collectives = Json::array();
  for (const CollectiveReport& collective : report.collectives)
    collectives.push_back(collective_object(report, collective));
  const LinkReport link = busiest_link(report);
  return {{"replicas", report.replicas},
          {"stages", report.stages},
          {"tensor_parallel", report.tensor_parallel},
          {"context_parallel", report.context_parallel},
          {"expert_parallel", report.expert_parallel},
          {"topology", report.topology},
          {"bubble_share", bubble_share(report)},
          {"busiest_link",
           {{"from", link.from},
            {"to", link.to},
            {"bytes", link.bytes},
            {"busy_share", busy_share(report, link)}}},
          {"collectives", std::move(collectives)}};
}

std::string chips_csv(const Report& report) {
  Csv csv;
  csv.text("chip").text("replica").text("stage");
  for (const std::string_view activity : kActivityNames) csv.text(fmt::format("{}_cycles", activity));
  csv.text("bubble_cycles").end_row();
  for (Index number = 0; const ChipReport& chip : report.chip_details) {
    csv.number(number++).number(chip.replica).number(chip.stage);
    for (const Cycles cycles : chip.cycles.counts) csv.number(cycles);
    csv.number(chip.bubble_cycles).end_row();
  }
  return csv.content();
}

std::string links_csv(const Report& report) {
  Csv csv;
  csv.text("from").text("to").text("bytes").text("messages").text("busy_cycles").text("busy_share").end_row();
  for (const LinkReport& link : report.links) {
    csv.number(link.from).number(link.to).number(link.bytes).number(link.messages).number(link.busy_cycles);
    csv.real(busy_share(report, link)).end_row();
  }
  return csv.content();
}

std::string pod_text(const Report& report) {
  if (report.chips == 1) return "";
  const LinkReport link = busiest_link(report);
  std::string plan = fmt::format("replicas {}, stages {}", report.replicas, report.stages);
  for (const auto& [name, chips] : {std::pair("tensor", report.tensor_parallel),
                                    {"context", report.context_parallel},
                                    {"expert", report.expert_parallel}}) {
    if (chips > 1) plan += fmt::format(", {}_parallel {}", name, chips);
  }
  std::vector<TextRow> rows{{"chips", fmt::format("{}; {}", plan, report.topology)}};
  if (link.bytes > 0) {
    rows.push_back(
        {"links",
         fmt::format("the busiest, from chip {} to {}, carries {} and is busy {} of the time", link.from,
                     link.to, format_bytes(link.bytes), percent(busy_share(report, link)))});
  }
  if (report.stages > 1) rows.push_back({"bubbles", percent(bubble_share(report)) + " of the chips' time"});
  return text_table(rows, "ll") + "\n" + collectives_table(report);
}

}  // namespace tilesim::traces
