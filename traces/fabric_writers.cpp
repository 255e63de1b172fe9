// What the reports say about the network on the chip.
#include <nlohmann/json.hpp>

#include "traces/csv.hpp"
#include "traces/figures.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {

std::string fabric_csv(const Report& report) {
  Csv csv;
  for (const char* heading :
       {"stage", "kind", "network", "from_x", "from_y", "to_x", "to_y", "bytes", "busy_cycles", "busy_share"})
    csv.text(heading);
  csv.end_row();
  for (const FabricPartReport& part : report.fabric.parts) {
    csv.number(part.stage).text(part.is_controller ? "controller" : "link");
    part.is_controller ? csv.text("") : csv.number(part.network);
    csv.number(part.from[0]).number(part.from[1]).number(part.to[0]).number(part.to[1]);
    csv.number(part.bytes)
        .number(part.busy_cycles)
        .real(ratio(part.busy_cycles, report.cycles.total()))
        .end_row();
  }
  return csv.content();
}

Json fabric_object(const Report& report) {
  const FabricReport& fabric = report.fabric;
  Json object{{"topology", fabric.topology}};
  if (fabric.parts.empty()) return object;
  object["shape"] = fabric.shape;
  const FabricPartReport* busiest = nullptr;
  for (const FabricPartReport& part : fabric.parts) {
    if (!part.is_controller && (busiest == nullptr || part.bytes > busiest->bytes)) busiest = &part;
  }
  if (busiest == nullptr) return object;
  object["busiest_link"] = {{"stage", busiest->stage}, {"network", busiest->network},
                            {"from", busiest->from},   {"to", busiest->to},
                            {"bytes", busiest->bytes}, {"busy_cycles", busiest->busy_cycles}};
  return object;
}

}  // namespace tilesim::traces
