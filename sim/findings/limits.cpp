#include "sim/findings/limits.hpp"

#include <algorithm>

#include "base/yaml/quantity.hpp"
#include "sim/findings/estimates.hpp"
#include "sim/findings/forecast.hpp"
#include "traces/figures.hpp"

namespace tilesim::sim {
namespace {

using traces::Activity;
using traces::Category;
using traces::Flags;
using traces::Limit;
using traces::ratio;

constexpr std::size_t kLimitsNamed = 3;

Flags flag(const std::string& key, auto value, Unit unit = Unit::None) {
  std::string text = format_quantity(static_cast<double>(value), unit);
  std::erase(text, ' ');
  return {{key, text}};
}

/// The cycles of one cause, by layer.
class Blame {
 public:
  void add(int layer, double cycles) {
    total_ += cycles;
    if (layer >= 0 && cycles > 0) by_layer_[layer] += cycles;
  }
  double total() const { return total_; }
  const std::map<int, double>& by_layer() const { return by_layer_; }
  std::string worst_layer(const traces::Report& report) const {
    const auto worst =
        std::ranges::max_element(by_layer_, {}, [](const auto& entry) { return entry.second; });
    return worst == by_layer_.end() ? "" : report.layers[worst->first].name;
  }

 private:
  double total_ = 0;
  std::map<int, double> by_layer_;
};

/// The three things that `cycles.compute` is made of.
struct ComputeSplit {
  Blame at_peak;
  Blame unfilled;
  Blame vector;
  bool narrow_partials_are_faster = false;
  bool multiplies_float32 = false;
};

ComputeSplit split_compute(const compiler::Executable& executable, const traces::Report& report) {
  const tiles::TileSpec& tile = executable.target.tiles;
  ComputeSplit split;
  auto reported = report.steps.begin();
  for (const compiler::Stage& stage : executable.stages) {
    const tiles::Program& program = stage.loaded.program;
    for (std::size_t index = 0; index < program.steps.size(); ++index) {
      const traces::StepReport& step = *reported++;
      const tiles::StepPrice& price = stage.loaded.pricing.steps[index];
      const auto runs = static_cast<double>(step.runs);
      const double cycles = runs * static_cast<double>(price.tile_cycles);
      const auto* set = std::get_if<tiles::ComputeSet>(&program.steps[index].action);
      if (set == nullptr) continue;
      if (price.macs == 0 || set->inputs.empty()) {
        split.vector.add(step.layer, cycles);
        continue;
      }
      const memory::DType type = program.variables[set->inputs.front()].dtype;
      const double peak = peak_macs_per_cycle(tile, type, executable.model.plan.partials);
      const double ideal = std::min(cycles, runs * ratio(price.macs, peak * tile.count));
      split.at_peak.add(step.layer, ideal);
      split.unfilled.add(step.layer, cycles - ideal);
      const double peak_float16 =
          peak_macs_per_cycle(tile, memory::DType::Float16, executable.model.plan.partials);
      split.narrow_partials_are_faster |=
          type == memory::DType::Float16 && peak_macs_per_cycle(tile, type, type) > peak;
      split.multiplies_float32 |= type == memory::DType::Float32 && peak_float16 > peak;
    }
  }
  return split;
}

/// The cycles that wider links of a mesh would save.
struct Congestion {
  Blame blame;
  double of_exchange = 0;  ///< As a share of that activity.
  double of_dma = 0;
};

/// An exchange is congested for as long as it outlasts its ports. Waits for DMA are divided as its transfers'
/// own time is.
Congestion find_congestion(const compiler::Executable& executable, const traces::Report& report) {
  Congestion found;
  const tiles::Target& target = executable.target;
  if (!target.fabric.mesh) return found;
  double dma = 0;
  double dma_on_links = 0;
  auto reported = report.steps.begin();
  for (const compiler::Stage& stage : executable.stages) {
    for (tiles::StepPrice price : stage.loaded.pricing.steps) {
      const traces::StepReport& step = *reported++;
      const auto runs = static_cast<double>(step.runs);
      const double with_links = price.bus_bytes > 0 ? dma_cycles(target, price) : 0;
      price.ports.busiest_link_cycles = price.crossing.busiest_link_cycles = 0;
      if (price.ports.routed)
        found.blame.add(step.layer, static_cast<double>(std::max<Cycles>(
                                        0, step.cycles - step.runs * step_cycles(price, target))));
      dma += runs * with_links;
      if (price.bus_bytes > 0) dma_on_links += runs * (with_links - dma_cycles(target, price));
    }
  }
  traces::CyclesByActivity all;
  for (const traces::LayerReport& layer : report.layers) all += layer.cycles;
  found.of_exchange = std::min(1.0, ratio(found.blame.total(), all[Activity::Exchange]));
  found.of_dma = ratio(dma_on_links, dma);
  for (int layer = 0; layer < std::ssize(report.layers); ++layer)
    found.blame.add(layer, found.of_dma * static_cast<double>(report.layers[layer].cycles[Activity::Dma]));
  return found;
}

/// Chooses for each cause a flag of the plan or the model if one applies, and else one of the architecture.
class Adviser {
 public:
  Adviser(const compiler::Executable& executable, const traces::Report& report)
      : executable_(executable),
        target_(executable.target),
        plan_(executable.model.plan),
        report_(report),
        forecast_(executable, report),
        batch_(batch_parameter(executable.model, report)) {}

  std::vector<Limit> of_cycles() const {
    const ComputeSplit split = split_compute(executable_, report_);
    const double all_compute = split.at_peak.total() + split.unfilled.total() + split.vector.total();
    const auto compute = [&](const char* cause, const Blame& blame, Flags flags) {
      return Limit{cause, "cycles", share_of(Activity::Compute) * ratio(blame.total(), all_compute),
                   blame.worst_layer(report_), std::move(flags)};
    };
    const Flags larger_batch =
        batch_ > 0 && forecast_.gains_by_doubling_batch() ? flag("model.batch", 2 * batch_) : Flags{};
    const bool one_tile = target_.tiles.count == 1;
    const Congestion congestion = find_congestion(executable_, report_);
    return {
        {"congestion on the fabric's links", "cycles",
         share_of(Activity::Exchange) * congestion.of_exchange + share_of(Activity::Dma) * congestion.of_dma,
         congestion.blame.worst_layer(report_),
         flag("arch.exchange.link_bytes_per_cycle", 2 * target_.fabric.link_width())},
        compute("arithmetic at the peak rate", split.at_peak, faster_arithmetic(split)),
        compute("matrix units that are not filled", split.unfilled, larger_batch),
        compute("vector work", split.vector, less_vector_work(split)),
        waiting(one_tile ? "copies within the tile" : "exchange between tiles", Activity::Exchange,
                one_tile ? flag("arch.tiles.copy_bytes_per_cycle", 2 * target_.tiles.copy_bytes_per_cycle)
                         : flag("arch.exchange.bytes_per_cycle", 2 * target_.fabric.bytes_per_cycle),
                congestion.of_exchange),
        waiting("barriers between steps", Activity::Sync,
                larger_batch.empty() ? quicker_barriers() : larger_batch),
        waiting("waiting for main memory", Activity::Dma, less_dma(), congestion.of_dma),
        waiting("waiting for other chips", Activity::Link, less_waiting_for_chips()),
        unequal_stages(),
        idle_chips(),
    };
  }

  /// Pricing a program again takes time, so it is left until the limits are chosen.
  void drop_vain_hardware(Limit& limit) const {
    const std::string key = limit.flags.empty() ? "" : limit.flags.begin()->first;
    if (!key.starts_with("arch.") || key.starts_with("arch.links.")) return;
    if (!Forecast::is_worth_a_flag(limit.share) || !forecast_.gains_with_hardware(limit.flags))
      limit.flags.clear();
  }

  std::vector<Limit> of_fullest_tile() const {
    const traces::TileReport tile = traces::fullest_tile(report_);
    std::vector<Limit> limits =
        of_bytes(tile.bytes, "the fullest tile", tile.peak_bytes,
                 traces::largest_on_fullest_tile(report_, report_.variables.size()),
                 flag("arch.memory.tcm.size", round_up(tile.peak_bytes, kKiB), Unit::Size));
    limits.push_back({"gaps between variables", "the fullest tile", ratio(gap_bytes(tile), tile.peak_bytes),
                      "", flag("plan.temporary_memory", plan_.temporary_memory / 2)});
    return limits;
  }

  std::vector<Limit> of_main_memory() const {
    const traces::MainMemoryUse& use = report_.memory.main_use;
    const Bytes peak = report_.memory.peak_main_bytes;
    traces::BytesByCategory bytes;
    bytes[Category::Weights] = use.weights;
    bytes[Category::OptimizerState] = use.optimizer_state;
    bytes[Category::Activations] = use.activations;
    const Flags larger = flag("arch.memory.main.size", round_up(peak, kMiB), Unit::Size);
    std::vector<Limit> limits =
        of_bytes(bytes, "main memory", peak,
                 traces::largest_in_main_memory(report_, report_.variables.size()), larger);
    limits.push_back({"cached keys and values", "main memory", ratio(use.cache, peak), "",
                      plan_.cache_dtype ? larger : Flags{{"plan.cache_dtype", "int8"}}});
    return limits;
  }

 private:
  double share_of(Activity activity) const { return ratio(report_.cycles[activity], report_.cycles.total()); }

  Blame blame_for(Activity activity) const {
    Blame blame;
    for (int layer = 0; layer < std::ssize(report_.layers); ++layer)
      blame.add(layer, static_cast<double>(report_.layers[layer].cycles[activity]));
    return blame;
  }

  Limit waiting(const char* cause, Activity activity, Flags flags, double congested = 0) const {
    return {cause, "cycles", share_of(activity) * (1 - congested), blame_for(activity).worst_layer(report_),
            std::move(flags)};
  }

  /// The chips' time that stages lose by having less work than the busiest.
  Limit unequal_stages() const {
    Cycles most = 0;
    double all = 0;
    int busiest = 0;
    for (const traces::ChipReport& chip : report_.chip_details) {
      const Cycles busy = report_.cycles.total() - chip.bubble_cycles;
      all += static_cast<double>(busy);
      if (busy > most) std::tie(most, busiest) = std::pair(busy, chip.stage);
    }
    const double lost = report_.stages == 1 ? 0 : static_cast<double>(most) - all / report_.chips;
    return {"unequal stages", "cycles", ratio(lost, report_.cycles.total()),
            fmt::format("stage {}", busiest)};
  }

  Limit idle_chips() const {
    const int replicas = target_.chips / (report_.chips / plan_.replicas);
    return {"idle chips", "cycles",
            target_.chips > report_.chips ? 1 - ratio(report_.chips, target_.chips) : 0, "",
            forecast_.gains_with_replicas(replicas) ? flag("plan.replicas", replicas) : Flags{}};
  }

  Flags quicker_barriers() const {
    return 2 * target_.launch_latency > report_.cycles[Activity::Sync]
               ? flag("arch.launch_latency", target_.launch_latency / 2)
               : flag("arch.exchange.sync_latency", target_.fabric.sync_latency / 2);
  }

  Flags less_waiting_for_chips() const {
    if (!plan_.overlap_collectives && target_.links.engine && plan_.shard_weights)
      return {{"plan.overlap_collectives", "true"}};
    if (forecast_.gains_by_doubling_micro_batches())
      return flag("plan.micro_batches", 2 * plan_.micro_batches);
    return forecast_.gains_by_doubling_links()
               ? flag("arch.links.bandwidth", 2 * target_.links.wire.bandwidth, Unit::Bandwidth)
               : Flags{};
  }

  Flags faster_arithmetic(const ComputeSplit& split) const {
    if (forecast_.gains_by_saving(split.at_peak.by_layer(), 0.3)) {
      if (split.multiplies_float32 && !plan_.dtype && !plan_.quantised) return {{"plan.dtype", "float16"}};
      if (split.narrow_partials_are_faster) return {{"plan.partials", "float16"}};
    }
    return flag("arch.tiles.matrix.units", 2 * target_.tiles.matrix.units);
  }

  Flags less_vector_work(const ComputeSplit& split) const {
    if (plan_.implementation != graph::Implementation::Optimized &&
        forecast_.gains_by_saving(split.vector.by_layer(), 0.2))
      return {{"plan.implementation", "optimized"}};
    return flag("arch.tiles.vector.bytes", 2 * target_.tiles.vector.bytes);
  }

  bool can_narrow_weights() const {
    return !plan_.weight_dtype && !plan_.quantised && !has_backward_pass(report_);
  }

  Flags less_dma() const {
    if (!Forecast::is_worth_a_flag(share_of(Activity::Dma) / 3)) return {};
    if (plan_.placement == graph::Placement::Main) return {{"plan.placement", "auto"}};
    if (can_narrow_weights() && forecast_.gains_by_narrowing_weights())
      return {{"plan.weight_dtype", "int8"}};
    return flag("arch.memory.main.bandwidth", 2 * target_.main.bandwidth, Unit::Bandwidth);
  }

  std::vector<Limit> of_bytes(const traces::BytesByCategory& bytes, const char* of, Bytes whole,
                              const std::vector<const traces::VariableReport*>& largest,
                              const Flags& larger) const {
    const auto held = [&](const char* cause, std::vector<Category> categories, Flags flags) {
      Bytes sum = 0;
      for (const Category category : categories) sum += bytes[category];
      const auto worst = std::ranges::find_if(largest, [&](const auto* variable) {
        return std::ranges::count(categories, variable->category) > 0;
      });
      return Limit{cause, of, ratio(sum, whole), worst == largest.end() ? "" : (*worst)->name,
                   std::move(flags)};
    };
    const Flags more_stages = flag("plan.stages", 2 * plan_.stages);
    Flags fewer_activations = batch_ > 1 ? flag("model.batch", batch_ / 2) : larger;
    if (has_backward_pass(report_) && !plan_.recompute) fewer_activations = {{"plan.recompute", "true"}};
    using enum Category;
    Flags fewer_weights = can_narrow_weights() ? Flags{{"plan.weight_dtype", "int8"}} : more_stages;
    const bool far_too_many = bytes[Weights] > 2 * report_.memory.tile_capacity_bytes;
    if (far_too_many && keeps_all_on_tiles(plan_, target_) && target_.main.size > 0)
      fewer_weights = {{"plan.placement", "auto"}};
    return {held("weights", {Weights}, fewer_weights),
            held("optimiser state", {OptimizerState}, more_stages),
            held("activations", {Activations}, fewer_activations),
            held("temporaries and exchange buffers", {Temporaries, ExchangeBuffers},
                 flag("plan.temporary_memory", plan_.temporary_memory / 2)),
            held("code and stacks", {VertexCode, VertexState, ControlCode, ExchangeCode, Stacks}, larger),
            held("reserved bytes (memory.tcm.reserved)", {Reserved}, flag("arch.memory.tcm.reserved", 0))};
  }

  const compiler::Executable& executable_;
  const tiles::Target& target_;
  const graph::PlanOptions& plan_;
  const traces::Report& report_;
  Forecast forecast_;
  Index batch_;
};

std::vector<Limit> find_limits(const compiler::Executable& executable, const traces::Report& report) {
  const Adviser adviser(executable, report);
  const bool tile_overflows = report.memory.peak_tile_bytes > report.memory.tile_capacity_bytes;
  std::vector<Limit> limits;
  if (report.memory.fits) {
    limits = adviser.of_cycles();
  } else {
    limits = tile_overflows ? adviser.of_fullest_tile() : adviser.of_main_memory();
  }
  constexpr double kLeastShareNamed = 0.0005;
  std::erase_if(limits, [](const Limit& limit) { return limit.share < kLeastShareNamed; });
  std::ranges::stable_sort(limits, std::greater{}, &Limit::share);
  limits.resize(std::min(limits.size(), kLimitsNamed));
  if (report.memory.fits) {
    for (Limit& limit : limits) adviser.drop_vain_hardware(limit);
  }
  return limits;
}

}  // namespace

Index batch_parameter(const compiler::Model& model, const traces::Report& report) {
  if (std::ranges::count(model.parameters, "batch") == 0) return 0;
  return report.samples / (model.plan.micro_batches * model.plan.replicas);
}

bool keeps_all_on_tiles(const graph::PlanOptions& plan, const tiles::Target& target) {
  return plan.placement ? plan.placement == graph::Placement::Tcm : target.default_placement == "tcm";
}

bool has_backward_pass(const traces::Report& report) {
  return std::ranges::count(report.steps, traces::Phase::Backward, &traces::StepReport::phase) > 0;
}

traces::Findings conclude(const compiler::Executable& executable, const traces::Report& report) {
  const tiles::Target& target = executable.target;
  return {.estimates = estimate_costs(executable, report),
          .main_bytes_per_second = target.main.bandwidth * report.chips,
          .exchange_bytes_per_second =
              target.fabric.tile_bytes_per_cycle() * target.clock * target.tiles.count * report.chips,
          .limits = find_limits(executable, report)};
}

}  // namespace tilesim::sim
