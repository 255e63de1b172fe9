#include "traces/timeline.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

namespace tilesim::traces {
namespace {

/// One event for each kind among `group`, laid end to end.
void append_summed(const Report& report, std::span<const Event> group, std::vector<Event>& summed) {
  const std::size_t first = summed.size();
  std::map<std::tuple<int, Phase, Activity, bool>, std::size_t> positions;
  for (const Event& event : group) {
    const auto [position, is_new] = positions.try_emplace(
        {event.layer, report.steps[event.step].phase, event.activity, is_bubble(report, event)},
        summed.size());
    is_new ? summed.push_back(event) : void(summed[position->second].cycles += event.cycles);
  }
  if (positions.size() == group.size()) return;
  for (Cycles clock = group.front().start; Event & event : std::span(summed).subspan(first)) {
    event.start = std::exchange(clock, clock + event.cycles);
    event.is_summary = true;
  }
}

/// The timeline is in order of chip and engine. An event that crosses a window's edge stays as it is.
std::vector<Event> summed_in_windows(const Report& report, Cycles window) {
  const std::vector<Event>& events = report.timeline;
  std::vector<Event> summed;
  for (auto first = events.begin(); first != events.end();) {
    const Cycles edge = (first->start / window + 1) * window;
    const auto last = std::find_if(first + 1, events.end(), [&](const Event& event) {
      return event.chip != first->chip || event.engine != first->engine || event.start + event.cycles > edge;
    });
    append_summed(report, {first, last}, summed);
    first = last;
  }
  return summed;
}

}  // namespace

bool is_bubble(const Report& report, const Event& event) {
  return event.activity == Activity::Link && report.steps[event.step].kind == "bubble";
}

bool summarise_timeline(Report& report, std::size_t most) {
  std::vector<Event>& events = report.timeline;
  std::ranges::stable_sort(events, {},
                           [](const Event& event) { return std::pair(event.chip, event.engine); });
  Cycles end = 0;
  for (const Event& event : events) end = std::max(end, event.start + event.cycles);
  // Finer windows would seldom be enough.
  constexpr Index kMostWindows = 4096;
  for (Index windows = kMostWindows; windows > 0 && events.size() > most; windows /= 2)
    events = summed_in_windows(report, end / windows + 1);
  return events.size() <= most;
}

}  // namespace tilesim::traces
