#include "tiles/liveness.hpp"

#include "base/overloaded.hpp"

namespace tilesim::tiles {
namespace {

Accesses accesses_of_copies(const std::vector<Fill>& fills, const std::vector<Transfer>& transfers) {
  Accesses accesses;
  for (const Fill& fill : fills) accesses.writes.push_back(fill.variable);
  for (const Transfer& transfer : transfers) {
    accesses.reads.push_back(transfer.source);
    accesses.writes.push_back(transfer.destination);
  }
  return accesses;
}

Accesses accesses_of_dma(const DmaStart& dma) {
  Accesses accesses = accesses_of_copies(dma.fills, dma.transfers);
  if (dma.by_id) accesses.reads.push_back(dma.by_id->ids);
  return accesses;
}

Accesses accesses_of_links(const LinkStart& links) {
  Accesses accesses;
  for (const LinkEnd& end : links.sends) accesses.reads.push_back(end.transfer.source);
  for (const LinkEnd& end : links.receives) accesses.writes.push_back(end.transfer.destination);
  return accesses;
}

std::vector<VariableId> owners(const Program& program, std::vector<VariableId> ids) {
  for (VariableId& id : ids) id = program.storage_of(id);
  return ids;
}

/// Inner loops come before the loops around them.
std::vector<Lifetime> find_loops(const Program& program) {
  std::vector<Lifetime> loops;
  std::vector<int> open;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    if (std::holds_alternative<LoopBegin>(program.steps[step].action)) open.push_back(step);
    if (!std::holds_alternative<LoopEnd>(program.steps[step].action)) continue;
    loops.push_back({open.back(), step});
    open.pop_back();
  }
  return loops;
}

}  // namespace

Accesses accesses_of(const Program& program, int step) {
  return std::visit(Overloaded{[](const Exchange& exchange) {
                                 return accesses_of_copies(exchange.fills, exchange.transfers);
                               },
                               [](const DmaStart& dma) { return accesses_of_dma(dma); },
                               [](const LinkStart& links) { return accesses_of_links(links); },
                               [&](const ComputeSet& set) {
                                 return Accesses{owners(program, set.inputs), owners(program, set.outputs)};
                               },
                               [&](const Wait& wait) { return accesses_of(program, wait.step); },
                               [](const HostWrite& write) {
                                 return Accesses{{}, {write.variable}};
                               },
                               [](const HostRead& read) {
                                 return Accesses{accesses_of_copies({}, read.transfers).reads, {}};
                               },
                               [](const auto&) { return Accesses{}; }},
                    program.steps[step].action);
}

std::vector<Lifetime> find_lifetimes(const Program& program) {
  std::vector<Lifetime> lifetimes(program.variables.size());
  const int steps = static_cast<int>(program.steps.size());
  for (int step = 0; step < steps; ++step) {
    const Accesses accesses = accesses_of(program, step);
    for (const auto* variables : {&accesses.reads, &accesses.writes}) {
      for (const VariableId variable : *variables) {
        if (!lifetimes[variable].is_used()) lifetimes[variable].first = step;
        lifetimes[variable].last = step;
      }
    }
  }
  const std::vector<Lifetime> loops = find_loops(program);
  for (std::size_t variable = 0; variable < lifetimes.size(); ++variable) {
    Lifetime& life = lifetimes[variable];
    if (program.variables[variable].persistent && steps > 0) life = {0, steps - 1};
    if (!life.is_used()) continue;
    for (const Lifetime& loop : loops) {
      const auto inside = [&](int step) { return step > loop.first && step < loop.last; };
      if (inside(life.first) != inside(life.last))
        life = {std::min(life.first, loop.first), std::max(life.last, loop.last)};
    }
  }
  return lifetimes;
}

std::vector<Index> count_runs(const Program& program) {
  std::vector<Index> runs;
  std::vector<Index> enclosing{1};
  for (const Step& step : program.steps) {
    if (std::holds_alternative<LoopEnd>(step.action)) enclosing.pop_back();
    if (const auto* stagger = std::get_if<Stagger>(&step.action))
      enclosing.back() = checked_mul(enclosing.end()[-2], stagger->count);
    runs.push_back(enclosing.back());
    if (const auto* loop = std::get_if<LoopBegin>(&step.action))
      enclosing.push_back(checked_mul(runs.back(), loop->count));
  }
  return runs;
}

std::vector<Bytes> cell_bytes(const Variable& variable) {
  std::vector<Bytes> sizes;
  for (const Dims& extent : variable.mapping.grid.extents()) {
    sizes.push_back(stored_bytes(variable.layout, variable.dtype, extent));
  }
  return sizes;
}

}  // namespace tilesim::tiles
