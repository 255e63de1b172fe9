// A process is a chip. Its threads are the layers, the steps, DMA's loads and stores, the tiles asked for and
// the links that leave it.
#include <fmt/compile.h>

#include <cmath>
#include <set>

#include "traces/figures.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {
namespace {

constexpr int kLayerTrack = 1;
constexpr int kFirstEngineTrack = 2;
constexpr int kFirstTileTrack = 10;
constexpr int kFirstLinkTrack = 100'000;

class TraceWriter {
 public:
  explicit TraceWriter(const Report& report) : report_(report) {
    for (const StepReport& step : report.steps) step_names_.push_back(json_string(step.name));
  }

  std::string write() {
    text_ =
        fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"clock_hertz":{},"whole":{}}},"traceEvents":[)",
                    report_.clock_hertz, report_.timeline_is_whole);
    constexpr std::size_t kBytesPerEvent = 400;
    text_.reserve(kBytesPerEvent * (report_.timeline.size() + report_.link_timeline.size() + 1));
    for (const Event& event : report_.timeline) add_event(event);
    for (const auto& chip : chips_) end_layer(chip.second);
    for (const LinkEvent& event : report_.link_timeline) add_link_event(event);
    return std::move(text_) + "\n]}\n";
  }

 private:
  struct ChipState {
    Event layer_span;  ///< From the first of a run of events of one layer and phase to the last.
    int counted_step = -1;
  };

  /// Takes a compiled format, since a long loop's run spends most of its time here.
  void add(const auto& format, const auto&... arguments) {
    text_ += text_.ends_with('[') ? "\n" : ",\n";
    fmt::memory_buffer line;
    fmt::format_to(fmt::appender(line), format, arguments...);
    text_.append(line.data(), line.size());
  }

  /// Whole nanoseconds, as Perfetto keeps them, so that rounding cannot make neighbours overlap.
  Index nanoseconds(Cycles cycle) const { return std::llround(ratio(cycle, report_.clock_hertz) * 1e9); }
  static std::string microseconds(Index nanos) {
    return fmt::format(FMT_COMPILE("{}.{:03}"), nanos / 1000, nanos % 1000);
  }

  std::string track_name(int track) const {
    constexpr std::array kNames{"", "layers", "steps", "loads", "stores"};
    if (track >= kFirstLinkTrack)
      return fmt::format("link to chip {}", report_.links.at(track - kFirstLinkTrack).to);
    return track < kFirstTileTrack ? kNames[track] : fmt::format("tile {}", track - kFirstTileTrack);
  }

  void name_track(int chip, int track) {
    if (!named_tracks_.insert({chip, track}).second) return;
    add(FMT_COMPILE(R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{}"}}}})"),
        chip + 1, track, track_name(track));
  }

  ChipState& state_of(int chip) {
    const auto [state, is_new] = chips_.try_emplace(chip);
    if (is_new)
      add(FMT_COMPILE(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"chip {}"}}}})"), chip + 1,
          chip);
    return state->second;
  }

  void add_link_event(const LinkEvent& event) {
    const int chip = report_.links.at(event.link).from;
    state_of(chip);
    add_slice({chip, event.step, Engine::Tiles, Activity::Link, event.start, event.cycles},
              kFirstLinkTrack + event.link, step_names_.at(event.step), "link");
  }

  void add_slice(const Event& event, int track, const std::string& name, std::string_view category) {
    name_track(event.chip, track);
    const Index start = nanoseconds(event.start);
    add(FMT_COMPILE(R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{},"dur":{},)"
                    R"("args":{{"cycle":{},"cycles":{},"step":{}}}}})"),
        name, category, event.chip + 1, track, microseconds(start),
        microseconds(nanoseconds(event.start + event.cycles) - start), event.start, event.cycles, event.step);
  }

  void add_event(const Event& event) {
    ChipState& state = state_of(event.chip);
    static const std::string sync_name = json_string("sync");
    static const std::string summary_name = json_string("further turns, summed up");
    add_slice(event, kFirstEngineTrack + static_cast<int>(event.engine),
              event.is_summary                   ? summary_name
              : event.activity == Activity::Sync ? sync_name
                                                 : step_names_.at(event.step),
              kActivityNames[static_cast<std::size_t>(event.activity)]);
    if (event.engine != Engine::Tiles) return;
    extend_layer(event, state);
    if (event.is_summary) return;
    if (std::exchange(state.counted_step, event.step) != event.step) add_counters(event);
    if (event.activity == Activity::Compute || event.activity == Activity::Exchange) add_tile_slices(event);
  }

  void extend_layer(const Event& event, ChipState& state) {
    const StepReport& step = report_.steps.at(event.step);
    const StepReport& first = report_.steps.at(state.layer_span.step);
    if (state.layer_span.cycles == 0 || event.layer != state.layer_span.layer || step.phase != first.phase) {
      end_layer(state);
      state.layer_span = event;
    }
    state.layer_span.cycles = event.start + event.cycles - state.layer_span.start;
  }

  void end_layer(const ChipState& state) {
    if (state.layer_span.cycles == 0) return;
    const StepReport& step = report_.steps.at(state.layer_span.step);
    if (state.layer_span.layer < 0) return;
    add_slice(state.layer_span, kLayerTrack, json_string(report_.layers.at(state.layer_span.layer).name),
              kPhaseNames[static_cast<std::size_t>(step.phase)]);
  }

  void add_counters(const Event& event) {
    const StepReport& step = report_.steps.at(event.step);
    const BytesByCategory& live = step.live;
    add(FMT_COMPILE(
            R"({{"ph":"C","name":"live bytes","pid":{},"ts":{},"args":{{"fullest tile":{},"all tiles":{},)"
            R"("weights":{},"activations":{},"temporaries":{}}}}})"),
        event.chip + 1, microseconds(nanoseconds(event.start)), step.live_tile_bytes, live.total(),
        live[Category::Weights], live[Category::Activations],
        live[Category::Temporaries] + live[Category::ExchangeBuffers]);
  }

  void add_tile_slices(const Event& event) {
    for (const TileDetail& detail : report_.tile_details) {
      Event own = event;
      own.cycles = std::min(event.cycles, detail.busy_cycles.at(event.step));
      if (own.cycles == 0) continue;
      add_slice(own, kFirstTileTrack + detail.tile, step_names_[event.step],
                kActivityNames[static_cast<std::size_t>(event.activity)]);
    }
  }

  const Report& report_;
  std::vector<std::string> step_names_;
  std::map<int, ChipState> chips_;
  std::set<std::pair<int, int>> named_tracks_;
  std::string text_;
};

}  // namespace

std::string trace_json(const Report& report) { return TraceWriter(report).write(); }

}  // namespace tilesim::traces
