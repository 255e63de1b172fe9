#include "sim/findings/forecast.hpp"

#include "compiler/cost/program_time.hpp"
#include "graph/op.hpp"
#include "sim/config/architecture.hpp"
#include "sim/findings/limits.hpp"
#include "traces/figures.hpp"

namespace tilesim::sim {

using traces::Activity;
using traces::Category;
using traces::ratio;

Forecast::Forecast(const compiler::Executable& executable, const traces::Report& report)
    : target_(executable.target),
      plan_(executable.model.plan),
      report_(report),
      busiest_(*std::ranges::max_element(executable.stages, {}, &compiler::Stage::expected_cycles)),
      on_tiles_(keeps_all_on_tiles(plan_, target_) || target_.main.size == 0) {
  const graph::Graph& graph = executable.model.graph;
  has_caches_ =
      std::ranges::any_of(graph.nodes(), [](const graph::Node& node) { return node.op->name() == "cache"; });
}

bool Forecast::is_worth_a_flag(double share) {
  constexpr double kLeastShare = 0.03;
  return share >= kLeastShare;
}

double Forecast::share_of(Activity activity) const {
  return ratio(report_.cycles[activity], report_.cycles.total());
}

double Forecast::cycles_to_move(Bytes bytes) const {
  return ratio(bytes, target_.main.bandwidth) * target_.clock / plan_.copies();
}

bool Forecast::fits_with(double lasting_factor, double passing_factor) const {
  constexpr double kUsable = 0.9;
  const traces::MemoryReport& memory = report_.memory;
  Bytes lasting = 0;
  for (const traces::VariableReport& variable : report_.variables) {
    const bool lasts =
        variable.category == Category::Weights || variable.category == Category::OptimizerState;
    if (lasts && variable.in_main_memory != on_tiles_)
      lasting += on_tiles_ ? variable.fullest_tile_bytes : variable.bytes;
  }
  const auto peak = static_cast<double>(on_tiles_ ? memory.peak_tile_bytes : memory.peak_main_bytes);
  const double kept = std::min(peak, static_cast<double>(lasting) / report_.stages);
  return kept * lasting_factor + (peak - kept) * passing_factor <=
         kUsable * static_cast<double>(on_tiles_ ? memory.tile_capacity_bytes : memory.main_capacity_bytes);
}

bool Forecast::gains_by_saving(const std::map<int, double>& cycles, double share) const {
  double saved = 0;
  for (const auto& [number, own] : cycles) {
    const traces::LayerReport& layer = report_.layers[number];
    saved += std::clamp(static_cast<double>(layer.cycles.total()) - cycles_to_move(layer.main_bytes), 0.0,
                        share * own);
  }
  // The next layer's loads may already fill the time that one layer spares.
  const auto total = static_cast<double>(report_.cycles.total());
  return is_worth_a_flag(
      std::min(saved, total * report_.stages - cycles_to_move(report_.traffic.main_bytes)) / total /
      report_.stages);
}

double Forecast::share_saved_on(const tiles::Target& other) const {
  const tiles::Program& program = busiest_.loaded.program;
  const double cycles = compiler::program_cycles(program, price_program(program, other), other);
  return ratio(
      busiest_.expected_cycles - cycles + static_cast<double>(target_.launch_latency - other.launch_latency),
      report_.cycles.total());
}

bool Forecast::gains_with_hardware(const Settings& settings) const {
  try {
    return is_worth_a_flag(share_saved_on(with_settings(target_, settings)));
  } catch (const InputError&) {
    return false;  // The value is out of its key's range.
  }
}

bool Forecast::gains_by_narrowing_weights() const {
  if (!streams_mostly_weights()) return false;
  // Half the bytes, but their scales are further transfers.
  tiles::Target other = target_;
  other.main.bandwidth *= 2;
  other.main.latency *= 2;
  return is_worth_a_flag(share_saved_on(other) / 2);
}

bool Forecast::streams_mostly_weights() const {
  // At two bytes each.
  return 4 * report_.parameters * plan_.replicas * plan_.micro_batches > report_.traffic.main_bytes;
}

bool Forecast::exchanges_only_gradients() const {
  return std::ranges::all_of(report_.collectives, [](const traces::CollectiveReport& collective) {
    return collective.name == "gradients";
  });
}

bool Forecast::gains_by_doubling_batch() const {
  if (!fits_with(1, 2)) return false;
  // Twice the activations may no longer stay in the TCM, which only the weights' traffic makes up for.
  const double share_of_peak = traces::share_of_peak(report_);
  return on_tiles_ ? share_of_peak < 0.5 : streams_mostly_weights() && share_of(Activity::Dma) > 0.3;
}

bool Forecast::gains_by_doubling_micro_batches() const {
  const auto turns = static_cast<double>(plan_.micro_batches);
  const bool trains = has_backward_pass(report_);
  double once = (plan_.stages - 1) / (turns + plan_.stages - 1);
  if (plan_.stages == 1 && trains && !plan_.shard_weights && exchanges_only_gradients())
    once = share_of(Activity::Link);
  // From one on, gradients have sums of their own. Up to twice the stages, more activations may be in flight.
  const bool grows = trains && (plan_.micro_batches == 1 || plan_.micro_batches < Index{2} * plan_.stages);
  return is_worth_a_flag(once / 3) && !has_caches_ && (!grows || fits_with(2, plan_.stages > 1 ? 2 : 1));
}

bool Forecast::gains_by_doubling_links() const {
  if (report_.links.empty()) return false;
  const traces::LinkReport busiest = std::ranges::max(report_.links, {}, &traces::LinkReport::busy_cycles);
  // The key sets only the links that have no rate of their own.
  const double own_cycles = ratio(busiest.bytes, target_.links.wire.bandwidth) * target_.clock;
  const bool is_set_by_key = std::abs(ratio(own_cycles, busiest.busy_cycles) - 1) < 0.05;
  return is_set_by_key &&
         is_worth_a_flag(std::min(share_of(Activity::Link), traces::busy_share(report_, busiest)) / 3);
}

bool Forecast::gains_with_replicas(int replicas) const {
  // A model's own collectives and experts depend on the number.
  const bool trains = has_backward_pass(report_);
  if (replicas <= plan_.replicas || (plan_.shards() == 1 && !exchanges_only_gradients())) return false;
  if (!trains) return true;
  const double reducing =
      ratio(4 * report_.parameters, target_.links.wire.bandwidth) * plan_.replicas / report_.chips;
  return fits_with(2, 1) && reducing < report_.seconds() * (ratio(replicas, plan_.replicas) - 1) / 2;
}

}  // namespace tilesim::sim
