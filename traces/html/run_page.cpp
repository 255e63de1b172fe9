// Long lists go to the page as columns, which takes a third of the bytes. assets/types.d.ts describes them.
#include <algorithm>
#include <functional>

#include "base/words.hpp"
#include "traces/html/page.hpp"
#include "traces/json.hpp"
#include "traces/timeline.hpp"

namespace tilesim::traces {
namespace {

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
      .numbers("place",
               [](const VariableReport& variable) {
                 return variable.in_shared_memory ? 2 : Index{variable.in_main_memory};
               })
      .numbers("bytes", &VariableReport::bytes)
      .numbers("first_step", &VariableReport::first_step)
      .numbers("last_step", &VariableReport::last_step)
      .object();
}

std::string chips_object(const std::vector<ChipReport>& chips) {
  Columns columns(chips);
  columns.numbers("stage", &ChipReport::stage).numbers("bubble", &ChipReport::bubble_cycles);
  for (std::size_t key = 0; key < kActivityNames.size(); ++key)
    columns.numbers(kActivityNames[key], [key](const ChipReport& chip) { return chip.cycles.counts[key]; });
  return columns.object();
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

std::string events_object(const Report& report, const std::vector<Event>& events) {
  Cycles end = 0;
  Columns columns(events);
  columns
      .numbers(
          "gap",
          [&](const Event& event) { return event.start - std::exchange(end, event.start + event.cycles); })
      .numbers("cycles", &Event::cycles)
      .numbers("step", [](const Event& event) { return event.is_summary ? -1 : event.step; })
      .numbers("layer", &Event::layer)
      .numbers("state", [&](const Event& event) {
        return is_bubble(report, event) ? std::ssize(kActivityNames) : static_cast<Index>(event.activity);
      });
  return columns.object();
}

/// The other chips of a stage do the same as its first.
std::string timeline_object(const Report& report) {
  std::map<int, int> first_chips;
  for (int chip = 0; const ChipReport& details : report.chip_details)
    first_chips.emplace(details.stage, chip++);
  std::map<std::pair<int, Engine>, std::vector<Event>> lanes;
  for (const Event& event : report.timeline) {
    const int stage = report.chip_details.at(event.chip).stage;
    if (event.chip == first_chips[stage]) lanes[{stage, event.engine}].push_back(event);
  }
  std::vector<std::string> objects;
  for (const auto& [place, events] : lanes) {
    objects.push_back(fmt::format(R"({{"stage":{},"engine":"{}","events":{}}})", place.first,
                                  kEngineNames[static_cast<std::size_t>(place.second)],
                                  events_object(report, events)));
  }
  return fmt::format(R"({{"is_whole":{},"lanes":[{}]}})", report.timeline_is_whole, join(objects, ","));
}

}  // namespace

std::string run_page(const Report& report, std::string_view report_json) {
  const std::string data = fmt::format(
      R"({{"report":{},"chips":{},"main_bytes_per_second":{},"exchange_bytes_per_second":{},"steps":{},"tiles":{},)"
      R"("variables":{},"links":{},"fabric":{},"timeline":{}}})",
      report_json, chips_object(report.chip_details), report.findings.main_bytes_per_second,
      report.findings.exchange_bytes_per_second, steps_object(report.steps), tiles_object(report.tiles),
      variables_object(report.variables), links_object(report.links), fabric_columns(report.fabric),
      timeline_object(report));
  return html_page(fmt::format("{} on {}", report.model, report.arch), "run.js", data);
}

}  // namespace tilesim::traces
