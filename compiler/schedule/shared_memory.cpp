#include "compiler/schedule/shared_memory.hpp"

#include <boost/pending/disjoint_sets.hpp>

#include "tiles/far_allocation.hpp"

namespace tilesim::compiler {
namespace {

using memory::Space;
using tiles::VariableId;

/// Variables that must lie in one memory: those that one transfer moves, or that a loop rotates through.
struct Tenant {
  std::vector<VariableId> variables;
  double moved = 0;  ///< Bytes, by DMA.
  double size = 0;
  int steps = 0;  ///< Of the longest life.
  bool may_move = true;
};

std::vector<Tenant> find_tenants(const tiles::Program& program, const std::vector<tiles::Lifetime>& lifetimes,
                                 bool keeps_weights) {
  boost::disjoint_sets_with_storage<> together(program.variables.size());
  const auto far_end = [&](const tiles::Transfer& transfer) {
    return program.variables[transfer.source].space == Space::Tcm ? transfer.destination : transfer.source;
  };
  for (VariableId id = 0; id < std::ssize(program.variables); ++id) {
    together.union_set(id, program.storage_of(id));
    for (const VariableId holder : holders_of(program, id)) together.union_set(id, holder);
  }
  for (const tiles::Step& step : program.steps) {
    const auto* dma = std::get_if<tiles::DmaStart>(&step.action);
    for (std::size_t i = 1; dma != nullptr && i < dma->transfers.size(); ++i)
      together.union_set(far_end(dma->transfers[0]), far_end(dma->transfers[i]));
  }
  std::vector<Tenant> tenants(program.variables.size());
  for (VariableId id = 0; id < std::ssize(program.variables); ++id) {
    const tiles::Variable& variable = program.variables[id];
    Tenant& tenant = tenants[together.find_set(id)];
    tenant.variables.push_back(id);
    tenant.may_move &= variable.space == Space::Main && (keeps_weights || !variable.persistent);
    if (variable.space != Space::Main || !lifetimes[id].is_used()) continue;
    tenant.size += static_cast<double>(far_bytes(variable));
    tenant.steps = std::max(tenant.steps, lifetimes[id].last - lifetimes[id].first);
  }
  const std::vector<Index> runs = count_runs(program);
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const auto& action = program.steps[step].action;
    if (const auto* dma = std::get_if<tiles::DmaStart>(&action)) {
      for (const tiles::Transfer& transfer : dma->transfers) {
        const Bytes bytes = bytes_of(program.variables[transfer.source].dtype, transfer.view.shape.product());
        tenants[together.find_set(far_end(transfer))].moved +=
            static_cast<double>(bytes) * static_cast<double>(runs[step]);
      }
    } else if (!std::holds_alternative<tiles::Wait>(action)) {
      // The host, the links and a vector unit's own port reach only main memory.
      const tiles::Accesses accesses = accesses_of(program, step);
      for (const auto* ids : {&accesses.reads, &accesses.writes}) {
        for (const VariableId id : *ids) tenants[together.find_set(id)].may_move = false;
      }
    }
  }
  std::erase_if(tenants,
                [](const Tenant& tenant) { return !tenant.may_move || tenant.moved * tenant.size == 0; });
  std::ranges::stable_sort(tenants, {}, [](const Tenant& tenant) {
    return std::pair(-std::round(tenant.moved / tenant.size), tenant.steps);
  });
  return tenants;
}

}  // namespace

void use_shared_memory(tiles::Program& program, const tiles::Target& target) {
  const memory::SharedMemorySpec& shared = target.shared;
  if (shared.size == 0 || shared.bandwidth <= target.main.achieved_bandwidth()) return;
  const std::vector<tiles::Lifetime> lifetimes = find_lifetimes(program);
  std::vector<Bytes> live(program.steps.size());
  // Returns the most that is then live at any of the tenant's steps.
  const auto settle = [&](const Tenant& tenant, Space space) {
    Bytes most = 0;
    for (const VariableId id : tenant.variables) {
      program.variables[id].space = space;
      const Bytes change = far_bytes(program.variables[id]) * (space == Space::Shared ? 1 : -1);
      for (int step = lifetimes[id].first; step >= 0 && step <= lifetimes[id].last; ++step)
        most = std::max(most, live[step] += change);
    }
    return most;
  };
  std::vector<Tenant> settled;
  for (Tenant& tenant : find_tenants(program, lifetimes, target.tcm.persistent)) {
    if (settle(tenant, Space::Shared) > shared.size) {
      settle(tenant, Space::Main);
    } else {
      settled.push_back(std::move(tenant));
    }
  }
  // Gaps may still make it overflow. Those that lie beyond its end then leave, the least moved first.
  std::vector<std::vector<Bytes>> addresses(program.variables.size());
  const auto sticks_out = [&](const Tenant& tenant) {
    return std::ranges::any_of(tenant.variables, [&](VariableId id) {
      return lifetimes[id].is_used() &&
             addresses[id].front() + far_bytes(program.variables[id]) > shared.size;
    });
  };
  while (allocate_far(program, lifetimes, Space::Shared, addresses) > shared.size) {
    const auto leaver = std::find_if(settled.rbegin(), settled.rend(), sticks_out);
    settle(*leaver, Space::Main);
    settled.erase(std::next(leaver).base());
  }
}

}  // namespace tilesim::compiler
