#include "tiles/stretches.hpp"

namespace tilesim::tiles {

std::vector<Stretch> find_stretches(const LoadedProgram& loaded, const Target& target, bool has_carrier) {
  using traces::Activity;
  const int steps = static_cast<int>(loaded.program.steps.size());
  std::vector<Stretch> stretches(steps);
  Stretch rest{steps};
  for (int step = steps - 1; step >= 0; --step) {
    const auto& action = loaded.program.steps[step].action;
    const StepPrice& price = loaded.pricing.steps[step];
    if (std::holds_alternative<ComputeSet>(action) && price.main_bytes == 0) {
      rest.cycles[Activity::Compute] += price.tile_cycles;
    } else if (std::holds_alternative<Exchange>(action) && (!has_carrier || price.ports.tiles == 0)) {
      const exchange::ExchangeTime time = exchange_time(target.fabric, price.ports);
      rest.cycles[Activity::Sync] += time.sync;
      rest.cycles[Activity::Exchange] += price.tile_cycles + time.transfer;
    } else if (!std::holds_alternative<HostWrite>(action) && !std::holds_alternative<HostRead>(action)) {
      rest = {step};
    }
    stretches[step] = rest;
  }
  return stretches;
}

}  // namespace tilesim::tiles
