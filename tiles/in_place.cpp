#include "tiles/in_place.hpp"

#include <numeric>

#include "base/overloaded.hpp"
#include "tiles/liveness.hpp"

namespace tilesim::tiles {
namespace {

/// Those whose bytes on the tiles are theirs alone, and only for their lifetime.
std::vector<bool> find_ordinary(const Program& program) {
  std::vector<bool> ordinary;
  for (const Variable& variable : program.variables) {
    ordinary.push_back(variable.space == memory::Space::Tcm && !variable.persistent && !variable.alias_of &&
                       !variable.rotation);
  }
  for (const Variable& variable : program.variables) {
    if (!variable.rotation) continue;
    for (const VariableId turn : variable.rotation->among) ordinary[turn] = false;
  }
  return ordinary;
}

void rename_variables(Program& program, const std::vector<VariableId>& heirs) {
  const auto rename = [&](VariableId& id) { id = heirs[id]; };
  const auto rename_copies = [&](std::vector<Fill>& fills, std::vector<Transfer>& transfers) {
    for (Fill& fill : fills) rename(fill.variable);
    for (Transfer& transfer : transfers) {
      rename(transfer.source);
      rename(transfer.destination);
    }
  };
  const auto rename_ends = [&](auto& transfers) {
    for (LinkEnd& end : transfers.sends) rename(end.transfer.source);
    for (LinkEnd& end : transfers.receives) rename(end.transfer.destination);
  };
  const auto rename_work = [&](EngineWork& work) {
    for (Transfer& transfer : work.input) rename(transfer.source);
    rename(work.matrix);
    rename(work.result);
    for (std::vector<LinkLeg>& lane : work.lanes) std::ranges::for_each(lane, rename_ends);
  };
  const Overloaded rename_in{[&](Exchange& exchange) { rename_copies(exchange.fills, exchange.transfers); },
                             [&](DmaStart& dma) {
                               rename_copies(dma.fills, dma.transfers);
                               if (dma.by_id) rename(dma.by_id->ids);
                             },
                             [&](ComputeSet& set) {
                               std::ranges::for_each(set.inputs, rename);
                               std::ranges::for_each(set.outputs, rename);
                             },
                             [&](LinkStart& links) {
                               rename_ends(links);
                               if (links.engine) rename_work(*links.engine);
                             },
                             [&](HostWrite& write) { rename(write.variable); },
                             [&](HostRead& read) {
                               for (Transfer& transfer : read.transfers) rename(transfer.source);
                             },
                             [](auto&) {}};
  for (Step& step : program.steps) std::visit(rename_in, step.action);
  for (Variable& variable : program.variables) {
    if (variable.alias_of) rename(*variable.alias_of);
  }
}

}  // namespace

void reuse_dying_inputs(Program& program) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(program);
  std::vector<bool> is_free = find_ordinary(program);
  std::vector<VariableId> heirs(program.variables.size());
  std::iota(heirs.begin(), heirs.end(), 0);
  // Backwards, so that a chain of results takes the name of its last.
  for (int step = static_cast<int>(program.steps.size()) - 1; step >= 0; --step) {
    const auto* set = std::get_if<ComputeSet>(&program.steps[step].action);
    if (set == nullptr || !set->codelet->works_in_place()) continue;
    for (const VariableId output : set->outputs) {
      const bool is_ordinary = is_free[output] || heirs[output] != output;
      if (!is_ordinary || lifetimes[output].first != step) continue;
      const Variable& result = program.variables[output];
      const auto dying = std::ranges::find_if(set->inputs, [&](VariableId id) {
        const Variable& input = program.variables[id];
        return is_free[id] && lifetimes[id].last == step && lifetimes[id].first < step &&
               input.dtype == result.dtype && input.layout == result.layout &&
               input.mapping == result.mapping;
      });
      if (dying == set->inputs.end()) continue;
      heirs[*dying] = heirs[output];
      is_free[*dying] = false;
    }
  }
  rename_variables(program, heirs);
}

}  // namespace tilesim::tiles
