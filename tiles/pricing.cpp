#include "tiles/pricing.hpp"

#include <map>
#include <set>

#include "base/interrupt.hpp"
#include "base/overloaded.hpp"
#include "memory/dram_standards.hpp"
#include "tiles/liveness.hpp"
#include "tiles/messages.hpp"
#include "tiles/step_pricer.hpp"
#include "tiles/unit_overlap.hpp"

namespace tilesim::tiles {
namespace {

/// Vertex state beyond the operands' pointers: the code's address and the loop counts. Assumed.
constexpr Index kStateWordsPerVertex = 3;

/// The links take the time. Their buffers are spread, so every tile has code for every transfer.
PricedStep price_links(const LinkStart& links, const TileSpec& tiles) {
  const auto code =
      static_cast<std::int32_t>(std::ssize(links.sends) * tiles.code.exchange_bytes_per_send +
                                std::ssize(links.receives) * tiles.code.exchange_bytes_per_receive);
  return {{.tiles_used = tiles.count}, {}, std::vector<std::int32_t>(tiles.count, code)};
}

bool is_of_strips(const LoopBegin& loop) { return !loop.draws_anew && loop.layers.empty(); }

PricedStep price_in_detail(const Program& program, const Step& step, const Target& target,
                           Routines& routines) {
  return std::visit(
      Overloaded{
          [&](const ComputeSet& set) { return price_compute_set(program, set, target); },
          [&](const Exchange& exchange) { return price_exchange(program, exchange, target, routines); },
          [&](const DmaStart& dma) { return price_dma(program, dma, target); },
          [&](const LinkStart& links) { return price_links(links, target.tiles); },
          [&](const LoopBegin& loop) {
            return PricedStep{{.tile_cycles = is_of_strips(loop) ? target.strip_latency : 0}};
          },
          [](const auto&) { return PricedStep{}; }},
      step.action);
}

/// The runtime starts each op once, however many codelets it has. The turns of its strips share that time.
void add_dispatch(const Program& program, const Target& target, std::vector<StepPrice>& prices) {
  std::set<int> started;
  std::vector<Index> strips{1};
  for (std::size_t index = 0; index < prices.size(); ++index) {
    const Step& step = program.steps[index];
    if (const auto* loop = std::get_if<LoopBegin>(&step.action))
      strips.push_back(strips.back() * (is_of_strips(*loop) ? std::max<Index>(1, loop->count) : 1));
    if (std::holds_alternative<LoopEnd>(step.action)) strips.pop_back();
    if (std::holds_alternative<ComputeSet>(step.action) && started.insert(step.node).second)
      prices[index].tile_cycles += ceil_div(target.dispatch_latency, strips.back());
  }
}

/// Sums up the code that steps leave on each tile.
class CodeLedger {
 public:
  explicit CodeLedger(const Target& target) : code_(target.tiles.code), costs_(target.tiles.count) {}

  void add(const Step& step, const PricedStep& priced, Index runs) {
    const auto* set = std::get_if<ComputeSet>(&step.action);
    if (set != nullptr) return add_vertices(*set, priced.busy, runs);
    // Every tile follows the control flow and joins each barrier.
    const bool by_host =
        std::holds_alternative<HostWrite>(step.action) || std::holds_alternative<HostRead>(step.action);
    if (!by_host) shared_control_ += code_.control_bytes_per_step;
    for (std::size_t tile = 0; tile < priced.exchange_code.size(); ++tile) {
      costs_.exchange_code[tile] += priced.exchange_code[tile];
    }
  }

  TileCosts finish() {
    for (Bytes& control : costs_.control_code) control += shared_control_;
    return std::move(costs_);
  }

 private:
  void add_vertices(const ComputeSet& set, const std::vector<Cycles>& busy, Index runs) {
    std::vector<std::uint8_t>& loaded = loaded_[set.codelet->name()];
    loaded.resize(busy.size());
    const Bytes code = set.codelet->instructions() * code_.instruction_bytes;
    const Bytes state =
        (std::ssize(set.inputs) + std::ssize(set.outputs) + kStateWordsPerVertex) * code_.pointer_bytes;
    for (std::size_t tile = 0; tile < busy.size(); ++tile) {
      if (busy[tile] == 0) continue;
      if (std::exchange(loaded[tile], 1) == 0) costs_.vertex_code[tile] += code;
      costs_.vertex_state[tile] += state;
      costs_.control_code[tile] += code_.control_bytes_per_step;
      costs_.compute_cycles[tile] += busy[tile] * runs;
    }
  }

  CodeSpec code_;
  TileCosts costs_;
  Bytes shared_control_ = 0;
  std::map<std::string, std::vector<std::uint8_t>> loaded_;
};

}  // namespace

Pricing price_program(const Program& program, const Target& target) {
  Pricing pricing;
  CodeLedger ledger(target);
  Routines routines;
  const std::vector<Index> runs = count_runs(program);
  for (std::size_t step = 0; step < program.steps.size(); ++step) {
    check_interrupt();
    const PricedStep priced = price_in_detail(program, program.steps[step], target, routines);
    ledger.add(program.steps[step], priced, runs[step]);
    pricing.steps.push_back(priced.price);
  }
  overlap_units(program, target.tiles.vector.overlap, pricing.steps);
  add_dispatch(program, target, pricing.steps);
  pricing.tiles = ledger.finish();
  return pricing;
}

StepPrice price_step(const Program& program, int step, const Target& target) {
  Routines routines;
  return price_in_detail(program, program.steps[step], target, routines).price;
}

traces::TileDetail price_tile(const Program& program, const Target& target, int tile) {
  traces::TileDetail detail{tile};
  Routines routines;
  for (const Step& step : program.steps) {
    const PricedStep priced = price_in_detail(program, step, target, routines);
    detail.busy_cycles.push_back(priced.busy.empty() ? 0 : priced.busy[tile]);
  }
  return detail;
}

DmaTime dma_time(const Target& target, const StepPrice& price) {
  const bool is_shared = price.shared_bytes > 0;
  const double bandwidth =
      is_shared ? target.shared.bandwidth : sustained_bandwidth(target.main, target.clock);
  DmaTime time{static_cast<double>(is_shared ? target.shared.latency : target.main.latency),
               static_cast<double>(price.bus_bytes) / bandwidth * target.clock};
  if (price.crossing.routed) time.latency += route_latency(target.fabric, price.crossing);
  time.moving = std::max(time.at_memory, price.crossing.busiest_cycles());
  return time;
}

double dma_cycles(const Target& target, Bytes bus_bytes) {
  StepPrice price{.bus_bytes = bus_bytes};
  if (target.fabric.mesh) {
    price.crossing.set_routes(route_spread_byte(target));
    price.crossing.busiest_port_cycles *= static_cast<double>(bus_bytes);
    price.crossing.busiest_link_cycles *= static_cast<double>(bus_bytes);
  }
  return dma_cycles(target, price);
}

Cycles step_cycles(const StepPrice& price, const Target& target) {
  return price.tile_cycles + exchange_time(target.fabric, price.ports).total();
}

}  // namespace tilesim::tiles
