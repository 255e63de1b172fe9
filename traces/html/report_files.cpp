#include "traces/generation.hpp"
#include "traces/html/page.hpp"
#include "traces/output_folder.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {

void add_report_files(const Report& report, OutputFolder& folder) {
  const std::string json = report_json(report);
  folder.add("report.json", json);
  folder.add("report.html", run_page(report, json));
  folder.add("layers.csv", layers_csv(report));
  folder.add("tiles.csv", tiles_csv(report));
  folder.add("liveness.csv", liveness_csv(report));
  folder.add("trace.json", trace_json(report));
  if (!report.fabric.parts.empty()) folder.add("fabric.csv", fabric_csv(report));
  if (report.chips == 1) return;
  folder.add("chips.csv", chips_csv(report));
  folder.add("links.csv", links_csv(report));
}

void add_generation_files(const Generation& generation, OutputFolder& folder) {
  const Report& last = generation.last;
  const std::string json = generation_json(generation);
  folder.add("generation.json", json);
  folder.add("report.html",
             html_page(fmt::format("{} on {}", last.model, last.arch), "generate.js",
                       fmt::format(R"({{"generation":{},"report":{}}})", json, report_json(last))));
}

}  // namespace tilesim::traces
