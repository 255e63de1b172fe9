#include "compiler/schedule/explanation.hpp"

#include "base/words.hpp"
#include "compiler/lowering/graph_lowering.hpp"
#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {
namespace {

/// The place and the reason for it.
std::pair<std::string, std::string> where_and_why(const Problem& problem, const Candidate& chosen, int number,
                                                  bool in_strips) {
  const Buffer& buffer = problem.graph.buffers[number];
  if (buffer.producer >= 0 &&
      problem.form(buffer.producer).outputs[buffer.output].space == memory::Space::Main)
    return {"main",
            fmt::format("the implementation of {} puts it there", problem.kind(buffer.producer).op->name())};
  const Placement placement = *problem.job.plan.placement;
  if (placement == Placement::Tcm) return {"tcm", "plan.placement is tcm"};
  if (placement == Placement::Main) return {"main", "plan.placement is main"};
  if (chosen.residency.pinned[number]) return {"tcm", "there is room to keep it from step to step"};
  if (in_strips) return {"strips", "each strip goes straight to its only reader"};
  if (!needs_main_memory(problem.graph, chosen.residency, number))
    return {"tcm", "it fits until its last use"};
  const std::vector<bool>& kept = chosen.residency.kept[number];
  if (std::ranges::count(kept, true) > 0)
    return {"spilled", "it is kept between uses that are near, and fetched again for the others"};
  if (buffer.has_fixed_place) return {"main", "the host or another chip reaches it there"};
  if (buffer.rotates) return {"main", "equal layers run as a loop, and find their operands there"};
  if (buffer.overwritten) return {"main", "it is updated in place, a part at a time"};
  if (buffer.persistent)
    return {"main", problem.job.target.tcm.persistent ? "there is no room to keep it"
                                                      : "the TCM keeps nothing between steps"};
  const bool too_large = problem.tile_bytes(buffer) > problem.capacity();
  return {"main", too_large ? "it is larger than the TCM"
                            : "the room, or its reader's implementation, is better used without it"};
}

std::vector<traces::TensorPlacement> list_placements(const Problem& problem, const Candidate& chosen,
                                                     const tiles::Program& program) {
  std::set<std::string> in_shared_memory;
  for (const tiles::Variable& variable : program.variables) {
    if (variable.space == memory::Space::Shared) in_shared_memory.insert(variable.name);
  }
  std::vector<bool> passes_strips(problem.graph.tasks.size());
  for (const Choice& group : chosen.choices)
    std::fill(passes_strips.begin() + group.first, passes_strips.begin() + group.last, true);
  const GraphLowering names(problem.job);
  std::vector<traces::TensorPlacement> placements;
  for (int number = 0; number < std::ssize(problem.graph.buffers); ++number) {
    const Buffer& buffer = problem.graph.buffers[number];
    const memory::Layout layout = problem.layout_of(buffer);
    auto [place, reason] = where_and_why(problem, chosen, buffer.stand_in < 0 ? number : buffer.stand_in,
                                         buffer.producer >= 0 && passes_strips[buffer.producer]);
    if (in_shared_memory.contains(names.name_of(buffer.tensor))) {
      place = "shared";
      reason += ", and the shared memory has room";
    }
    if (layout == memory::Layout::Crouton) {
      const Kind& producer = problem.kind(buffer.producer);
      reason += fmt::format(producer.forms.size() == 1 ? fmt::runtime("; {} writes only croutons")
                                                       : fmt::runtime("; {} is cheapest on croutons"),
                            producer.op->name());
    }
    placements.push_back({names.name_of(buffer.tensor), place, std::string(name_of(layout)),
                          stored_bytes(layout, buffer.type.dtype, buffer.type.shape), reason});
  }
  return placements;
}

/// Under Qualcomm's names for these ops.
std::optional<traces::Move> move_at(const tiles::LoadedProgram& loaded, const tiles::Target& target,
                                    std::size_t index) {
  const tiles::Program& program = loaded.program;
  const tiles::Step& step = program.steps[index];
  const tiles::StepPrice& price = loaded.pricing.steps[index];
  if (const auto* dma = std::get_if<tiles::DmaStart>(&step.action)) {
    const tiles::Variable& source = program.variables[dma->transfers[0].source];
    const bool loads = source.space != memory::Space::Tcm;
    const tiles::Variable& far = loads ? source : program.variables[dma->transfers[0].destination];
    return traces::Move{fmt::format("{}_{}_vtcm", name_of(far.layout), loads ? "to" : "from"),
                        far.name,
                        step.layer,
                        1,
                        price.main_bytes + price.shared_bytes,
                        whole_cycles(dma_cycles(target, price))};
  }
  const auto* set = std::get_if<tiles::ComputeSet>(&step.action);
  if (set == nullptr || !set->codelet->name().starts_with(kernels::kConversionPrefix)) return std::nullopt;
  return traces::Move{set->codelet->name(), program.variables[set->inputs[0]].name,
                      step.layer,           1,
                      price.tcm_bytes,      price.tile_cycles};
}

std::vector<traces::Move> list_moves(const tiles::LoadedProgram& loaded, const tiles::Target& target) {
  std::vector<traces::Move> moves;
  std::map<std::tuple<std::string, std::string, int>, std::size_t> known;
  const std::vector<Index> runs = count_runs(loaded.program);
  for (std::size_t step = 0; step < runs.size(); ++step) {
    const std::optional<traces::Move> move = move_at(loaded, target, step);
    if (!move) continue;
    const auto [entry, is_new] = known.try_emplace({move->op, move->tensor, move->layer}, moves.size());
    if (is_new) moves.push_back({move->op, move->tensor, move->layer});
    traces::Move& total = moves[entry->second];
    total.count += runs[step];
    total.bytes += move->bytes * runs[step];
    total.cycles += move->cycles * runs[step];
  }
  return moves;
}

std::string describe_obstacle(const Problem& problem, const Choice& group) {
  const Kind& task = problem.kind(group.last);
  std::vector<std::string> forms;
  for (const Form& form : task.forms) forms.push_back(form.name);
  const std::string place =
      problem.job.graph.place_of(problem.job.graph.nodes()[problem.task(group.last).node].origin.layer);
  return fmt::format(
      "{}{}{} needs {} bytes of the TCM {}, and {} are available. Implementations considered: {}", place,
      place.empty() ? "" : ": ", task.op->name(), group.bytes(),
      task.space ? "in its smallest strips" : "since it cannot be cut into strips", problem.capacity(),
      join(forms));
}

}  // namespace

traces::Decisions explain(const Problem& problem, const Candidate& chosen,
                          const tiles::LoadedProgram& loaded) {
  traces::Decisions decisions{list_placements(problem, chosen, loaded.program),
                              list_moves(loaded, problem.job.target)};
  for (const Choice& group : chosen.choices) {
    if (!problem.is_all_on_tiles() && group.bytes() > problem.capacity() &&
        !loaded.allocation.fits(problem.job.target))
      decisions.obstacles.push_back(describe_obstacle(problem, group));
  }
  return decisions;
}

}  // namespace tilesim::compiler
