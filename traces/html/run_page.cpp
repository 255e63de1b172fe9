// Long lists go to the page as columns, which takes a third of the bytes. assets/types.d.ts describes them.
#include <algorithm>
#include <functional>

#include "base/words.hpp"
#include "traces/html/page.hpp"
#include "traces/json.hpp"

namespace tilesim::traces {
namespace {

/// Keeps the page of a long run to a few megabytes.
constexpr std::size_t kMostPageEvents = 150'000;
constexpr std::size_t kChangingCategories = static_cast<std::size_t>(Category::VertexCode);

template <typename Item>
class Columns {
 public:
  explicit Columns(const std::vector<Item>& items) : items_(items) {}

  Columns& numbers(std::string_view name, const std::function<Index(const Item&)>& value) {
    return add(name, [&](const Item& item) { return std::to_string(value(item)); });
  }
  Columns& texts(std::string_view name, std::string Item::*member) {
    return add(name, [&](const Item& item) { return json_string(item.*member); });
  }
  std::string object() const { return "{" + join(columns_, ",") + "}"; }

 private:
  Columns& add(std::string_view name, const std::function<std::string(const Item&)>& cell) {
    std::string cells;
    for (const Item& item : items_) cells.append(cells.empty() ? "" : ",").append(cell(item));
    columns_.push_back(fmt::format("\"{}\":[{}]", name, cells));
    return *this;
  }

  const std::vector<Item>& items_;
  std::vector<std::string> columns_;
};

std::string steps_object(const std::vector<StepReport>& steps) {
  Columns columns(steps);
  columns.texts("name", &StepReport::name)
      .numbers("layer", &StepReport::layer)
      .numbers("stage", &StepReport::stage)
      .numbers("cycles", &StepReport::cycles)
      .numbers("tiles_used", &StepReport::tiles_used)
      .numbers("total", [](const StepReport& step) { return step.live.total(); });
  for (std::size_t key = 0; key < kChangingCategories; ++key)
    columns.numbers(kCategoryNames[key], [key](const StepReport& step) { return step.live.counts[key]; });
  return columns.object();
}

std::string tiles_object(const std::vector<TileReport>& tiles) {
  Columns columns(tiles);
  columns.numbers("total", &TileReport::peak_bytes).numbers("compute_cycles", &TileReport::compute_cycles);
  for (std::size_t key = 0; key < kCategoryNames.size(); ++key)
    columns.numbers(kCategoryNames[key], [key](const TileReport& tile) { return tile.bytes.counts[key]; });
  return columns.object();
}

std::string variables_object(const std::vector<VariableReport>& variables) {
  return Columns(variables)
      .texts("name", &VariableReport::name)
      .numbers("category",
               [](const VariableReport& variable) { return static_cast<Index>(variable.category); })
      .numbers("in_main_memory", &VariableReport::in_main_memory)
      .numbers("bytes", &VariableReport::bytes)
      .numbers("first_step", &VariableReport::first_step)
      .numbers("last_step", &VariableReport::last_step)
      .object();
}

std::string links_object(const std::vector<LinkReport>& links) {
  return Columns(links)
      .numbers("from", &LinkReport::from)
      .numbers("to", &LinkReport::to)
      .numbers("bytes", &LinkReport::bytes)
      .numbers("busy_cycles", &LinkReport::busy_cycles)
      .object();
}

std::string fabric_columns(const FabricReport& fabric) {
  using Part = FabricPartReport;
  Columns parts(fabric.parts);
  parts.numbers("stage", &Part::stage)
      .numbers("is_controller", &Part::is_controller)
      .numbers("network", &Part::network)
      .numbers("bytes", &Part::bytes)
      .numbers("busy_cycles", &Part::busy_cycles);
  Columns tiles(fabric.tiles);
  for (const int axis : {0, 1}) {
    const std::string name = axis == 0 ? "x" : "y";
    parts.numbers("from_" + name, [axis](const Part& part) { return part.from[axis]; });
    parts.numbers("to_" + name, [axis](const Part& part) { return part.to[axis]; });
    tiles.numbers(name, [axis](const std::array<int, 2>& place) { return place[axis]; });
  }
  return fmt::format(R"({{"parts":{},"tiles":{}}})", parts.object(), tiles.object());
}

std::string lane_object(const std::string& name, const std::vector<Event>& events) {
  Cycles end = 0;
  Columns columns(events);
  columns
      .numbers(
          "gap",
          [&](const Event& event) { return event.start - std::exchange(end, event.start + event.cycles); })
      .numbers("cycles", &Event::cycles)
      .numbers("step", [](const Event& event) { return event.is_summary ? -1 : event.step; })
      .numbers("layer", &Event::layer)
      .numbers("activity", [](const Event& event) { return static_cast<Index>(event.activity); });
  return fmt::format(R"({{"name":"{}","events":{}}})", name, columns.object());
}

/// The other replicas do the same as the first.
std::string timeline_object(const Report& report) {
  std::map<std::pair<int, Engine>, std::vector<Event>> lanes;
  std::size_t kept = 0;
  for (const Event& event : report.timeline) {
    if (event.chip < std::ssize(report.chip_details) && report.chip_details[event.chip].replica > 0) continue;
    if (++kept <= kMostPageEvents) lanes[{event.chip, event.engine}].push_back(event);
  }
  std::vector<std::string> objects;
  for (const auto& [place, events] : lanes) {
    const std::string engine(kEngineNames[static_cast<std::size_t>(place.second)]);
    objects.push_back(
        lane_object(report.chips > 1 ? fmt::format("chip {} {}", place.first, engine) : engine, events));
  }
  return fmt::format(R"({{"is_whole":{},"lanes":[{}]}})", report.timeline_is_whole && kept <= kMostPageEvents,
                     join(objects, ","));
}

}  // namespace

std::string run_page(const Report& report, std::string_view report_json) {
  const std::string data = fmt::format(
      R"({{"report":{},"replicas":{},"main_bytes_per_second":{},"exchange_bytes_per_second":{},"steps":{},"tiles":{},)"
      R"("variables":{},"links":{},"fabric":{},"timeline":{}}})",
      report_json, report.replicas, report.findings.main_bytes_per_second,
      report.findings.exchange_bytes_per_second, steps_object(report.steps), tiles_object(report.tiles),
      variables_object(report.variables), links_object(report.links), fabric_columns(report.fabric),
      timeline_object(report));
  return html_page(fmt::format("{} on {}", report.model, report.arch), "run.js", data);
}

}  // namespace tilesim::traces
