#include "traces/output_folder.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {

void add_report_files(const Report& report, OutputFolder& folder) {
  folder.add("report.json", report_json(report));
  folder.add("layers.csv", layers_csv(report));
  folder.add("tiles.csv", tiles_csv(report));
  folder.add("liveness.csv", liveness_csv(report));
  folder.add("trace.json", trace_json(report));
}

}  // namespace tilesim::traces
