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
  if (!links.engine) return accesses;
  for (const Transfer& transfer : links.engine->input) accesses.reads.push_back(transfer.source);
  accesses.writes = {links.engine->matrix, links.engine->result};
  return accesses;
}

std::vector<VariableId> owners(const Program& program, std::vector<VariableId> ids) {
  for (VariableId& id : ids) id = program.storage_of(id);
  return ids;
}

/// A program's loops, by the steps of their LoopBegin.
class LoopNest {
 public:
  explicit LoopNest(const Program& program) : around_(program.steps.size()), end_(program.steps.size()) {
    int open = -1;
    for (int step = 0; step < std::ssize(program.steps); ++step) {
      if (std::holds_alternative<LoopEnd>(program.steps[step].action)) {
        end_[open] = step;
        open = around_[open];
      }
      around_[step] = open;
      if (std::holds_alternative<LoopBegin>(program.steps[step].action)) open = step;
    }
  }

  /// Widens a life over every loop that holds only one of its ends.
  void widen(Lifetime& life) const {
    for (int loop = around_[life.first]; loop >= 0 && end_[loop] <= life.last; loop = around_[loop])
      life.first = loop;
    for (int loop = around_[life.last]; loop >= life.first; loop = around_[loop]) life.last = end_[loop];
  }

  /// Widens it over the loop at that depth around its first step.
  void cover(Lifetime& life, int depth) const {
    std::vector<int> loops;
    for (int loop = around_[life.first]; loop >= 0; loop = around_[loop]) loops.push_back(loop);
    ensure(depth < std::ssize(loops), "a variable rotates with a loop around it");
    const int loop = loops.rbegin()[depth];
    life = {loop, std::max(life.last, end_[loop])};
  }

 private:
  std::vector<int> around_;  ///< For each step, the innermost loop, or -1.
  std::vector<int> end_;
};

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

std::span<const VariableId> holders_of(const Program& program, const VariableId& id) {
  const std::optional<Rotation>& rotation = program.variables[id].rotation;
  return rotation ? std::span(rotation->among) : std::span(&id, 1);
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
  const LoopNest loops(program);
  for (std::size_t variable = 0; variable < lifetimes.size(); ++variable) {
    const std::optional<Rotation>& rotation = program.variables[variable].rotation;
    if (!rotation || !lifetimes[variable].is_used()) continue;
    Lifetime life = std::exchange(lifetimes[variable], {});
    if (rotation->depth >= 0) loops.cover(life, rotation->depth);
    for (const VariableId holder : rotation->among) {
      Lifetime& held = lifetimes[holder];
      held =
          held.is_used() ? Lifetime{std::min(held.first, life.first), std::max(held.last, life.last)} : life;
    }
  }
  for (std::size_t variable = 0; variable < lifetimes.size(); ++variable) {
    Lifetime& life = lifetimes[variable];
    const Variable& own = program.variables[variable];
    if (own.persistent && !own.rotation && steps > 0) life = {0, steps - 1};
    if (life.is_used()) loops.widen(life);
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

std::vector<std::span<const int>> layers_of_steps(const Program& program) {
  std::vector<std::span<const int>> layers;
  std::vector<const LoopBegin*> open;
  for (const Step& step : program.steps) {
    if (const auto* loop = std::get_if<LoopBegin>(&step.action)) open.push_back(loop);
    layers.emplace_back(&step.layer, 1);
    for (const LoopBegin* loop : open) {
      if (const auto found = loop->layers.find(step.layer); found != loop->layers.end())
        layers.back() = found->second;
    }
    if (std::holds_alternative<LoopEnd>(step.action)) open.pop_back();
  }
  return layers;
}

Bytes offset_of_set(const Variable& variable, Index set) {
  constexpr Bytes kAlignment = 16;
  return set == 0 ? 0 : checked_mul(set, round_up(std::ranges::max(cell_bytes(variable)), kAlignment));
}

std::vector<Bytes> cell_bytes(const Variable& variable) {
  std::vector<Bytes> sizes;
  for (const Dims& extent : variable.mapping.grid.extents()) {
    sizes.push_back(stored_bytes(variable.layout, variable.dtype, extent));
  }
  return sizes;
}

}  // namespace tilesim::tiles
