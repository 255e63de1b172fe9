#include "compiler/schedule/probe.hpp"

#include "compiler/schedule/strips.hpp"
#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {
namespace {

using memory::Layout;

/// Layers share one DMA engine and one set of tiles, so work that one layer hides still delays its
/// neighbours' prefetches, and costs energy. It counts at this share.
constexpr double kHiddenShare = 0.3;

Layout input_layout(const Problem& problem, const std::vector<int>& forms, const Task& task,
                    std::size_t input) {
  if (task.sources[input].empty() || task.inputs[input].shape.size() != 4) return Layout::Flat;
  return layout_of(problem.graph, forms, problem.graph.buffers[task.sources[input][0]]);
}

/// Dense stand-ins for the group's inputs. Those in the TCM take no memory here: they are counted as held.
std::vector<Values> stand_ins(const Problem& problem, const std::vector<int>& forms, const Group& group,
                              const Holding& holding, ProgramBuilder& builder) {
  std::vector<Values> inputs;
  for (int number = group.first; number <= group.last; ++number) {
    const Task& task = problem.task(number);
    Values& values = inputs.emplace_back();
    for (std::size_t input = 0; input < task.inputs.size(); ++input) {
      const memory::TensorType& type = task.inputs[input];
      if (task.sources[input].empty()) {
        values.push_back(Value::uniform(type, 0));
        continue;
      }
      const tiles::VariableId id = holding.inputs[number - group.first][input]
                                       ? builder.add_source("", type, {}, false)
                                       : builder.add_in_main_memory("", type, {});
      builder.program().variables[id].layout = input_layout(problem, forms, task, input);
      values.emplace_back(id, type);
    }
  }
  return inputs;
}

/// An op refuses a box for where it is cut along some axis, so one strip for each cut of each axis tells.
bool every_cut_is_possible(const Problem& problem, const Group& group, const StripOrder& order) {
  return std::ranges::all_of(order.diagonal(),
                             [&](const Box& box) { return cut_group(problem, group, box).has_value(); });
}

struct StepTotals {
  double work = 0;
  double dma = 0;
  Bytes landed = 0;  ///< What the transfers take in a TCM.
};

StepTotals total_steps(const tiles::Program& program, const tiles::Target& target, std::size_t from,
                       std::size_t to) {
  StepTotals totals;
  const std::vector<Index> runs = count_runs(program);
  for (std::size_t step = from; step < to; ++step) {
    const tiles::StepPrice price = price_step(program, static_cast<int>(step), target);
    totals.work += static_cast<double>(step_cycles(price, target) * runs[step]);
    if (price.bus_bytes > 0)
      totals.dma += dma_cycles(target, price.bus_bytes) * static_cast<double>(runs[step]);
    if (const auto* dma = std::get_if<tiles::DmaStart>(&program.steps[step].action)) {
      const tiles::Variable& destination = program.variables[dma->transfers[0].destination];
      const bool loads = destination.space == memory::Space::Tcm;
      totals.landed +=
          loads ? fullest_cell(destination, target) : ceil_div(price.main_bytes, target.tiles.count);
    }
  }
  return totals;
}

/// The most that the variables from `first` on take at once, apart from those in `held`. What is alive after
/// the first `staging` steps stays for later strips.
Bytes peak_bytes(const tiles::Program& program, const tiles::Target& target, tiles::VariableId first,
                 std::size_t staging, const Values& held) {
  std::vector<tiles::Lifetime> lifetimes = find_lifetimes(program);
  for (const Value& value : held) {
    for (const Piece& piece : value.pieces()) lifetimes[piece.variable] = {};
  }
  std::vector<Bytes> change(program.steps.size() + 1);
  for (tiles::VariableId id = first; id < std::ssize(program.variables); ++id) {
    const tiles::Lifetime& life = lifetimes[id];
    if (!life.is_used() || program.variables[id].space != memory::Space::Tcm) continue;
    const bool stays = life.first < static_cast<int>(staging) && life.last >= static_cast<int>(staging);
    change[life.first] += fullest_cell(program.variables[id], target);
    change[stays ? program.steps.size() : life.last + 1] -= fullest_cell(program.variables[id], target);
  }
  Bytes live = 0;
  Bytes peak = 0;
  for (const Bytes bytes : change) peak = std::max(peak, live += bytes);
  return peak;
}

}  // namespace

double GroupCost::cycles(Bytes available) const {
  const double serial = work + dma;
  if (bytes + streamed_bytes > available) return serial;
  return std::min(serial, std::max(work, dma) + kHiddenShare * (std::min(work, dma) + start));
}

Holding Holding::all(const Problem& problem, const Group& group, bool held) {
  Holding holding{{}, std::vector<bool>(problem.task(group.last).outputs.size(), held)};
  for (int task = group.first; task <= group.last; ++task)
    holding.inputs.emplace_back(problem.task(task).inputs.size(), held);
  return holding;
}

Holding Holding::of(const Problem& problem, const Residency& residency, const Group& group) {
  Holding holding;
  for (int task = group.first; task <= group.last; ++task) {
    const auto held = [&](int buffer) { return is_held(problem.graph, residency, buffer, task); };
    std::vector<bool>& inputs = holding.inputs.emplace_back();
    for (const std::vector<int>& shown : problem.task(task).sources)
      inputs.push_back(std::ranges::all_of(shown, held));
    if (task != group.last) continue;
    for (const int buffer : problem.task(task).results) holding.outputs.push_back(held(buffer));
  }
  return holding;
}

std::string Prober::key_of(const std::vector<int>& forms, const Group& group, const Holding& holding) const {
  std::string key;
  const auto put = [&](auto value) { key.append(reinterpret_cast<const char*>(&value), sizeof value); };
  for (const Index strips : group.strips) put(strips);
  put(group.first_axis_fastest);
  put(group.variant_bytes);
  for (int number = group.first; number <= group.last; ++number) {
    const Task& task = problem_.task(number);
    // Ops of one name and the same types differ too little to be probed apart, unless they are planned apart.
    key += task.op->name() + task.op->plan_key();
    put(forms[number]);
    for (std::size_t input = 0; input < task.inputs.size(); ++input) {
      key += to_string(task.inputs[input]);
      key += task.sources[input].empty() ? 'c' : holding.inputs[number - group.first][input] ? 't' : 'm';
      put(input_layout(problem_, forms, task, input));
    }
    for (const memory::TensorType& type : task.outputs) key += to_string(type);
  }
  for (const bool held : holding.outputs) put(held);
  return key;
}

const GroupCost& Prober::cost(const std::vector<int>& forms, const Group& group, const Holding& holding) {
  const auto [entry, is_new] = known_.try_emplace(key_of(forms, group, holding));
  if (is_new) entry->second = probe(forms, group, holding);
  return entry->second;
}

GroupCost Prober::probe(const std::vector<int>& forms, const Group& group, const Holding& holding) const {
  // What has no result, such as a loop's edge or a send, makes sense only within its program, and needs no
  // room.
  if (problem_.task(group.last).outputs.empty() || problem_.task(group.last).op->is_view()) return {};
  const tiles::Target& target = problem_.job.target;
  const StripOrder order(problem_, forms, group);
  const std::optional<GroupStrip> strip = cut_group(problem_, group, order.box(order.typical()));
  const Index neighbour = order.typical() + 1 < order.count() ? order.typical() + 1 : 0;
  const std::optional<GroupStrip> next = cut_group(problem_, group, order.box(neighbour));
  if (!strip || !next || !every_cut_is_possible(problem_, group, order)) return {.possible = false};

  GraphLowering lowering(problem_.job);
  ProgramBuilder& builder = lowering.builder();
  // An op may lie in loops, and read their counters.
  constexpr int kEnclosingLoops = 2;
  for (int depth = 0; depth < kEnclosingLoops; ++depth) builder.begin_loop(1);
  std::vector<Values> inputs = stand_ins(problem_, forms, group, holding, builder);
  const auto first_own = static_cast<tiles::VariableId>(builder.program().variables.size());
  StripRunner runner(problem_, forms, group, lowering, std::move(inputs));
  runner.stage_shared(*strip, order.count() > 1 ? &*next : nullptr);
  const std::size_t staging = builder.program().steps.size();
  const Values results = runner.run(*strip);
  Values held;
  for (std::size_t output = 0; output < results.size(); ++output) {
    if (holding.outputs[output]) {
      held.push_back(results[output]);
    } else if (!lies_in(builder, results[output], memory::Space::Main)) {
      const tiles::VariableId whole =
          builder.add_in_main_memory("", problem_.task(group.last).outputs[output], {});
      builder.program().variables[whole].layout =
          builder.variable(results[output].pieces()[0].variable).layout;
      builder.write(results[output], whole,
                    group.strips.empty() ? Dims::filled(results[output].shape().size(), 0)
                                         : strip->boxes.back().origin);
    }
  }
  for (int depth = 0; depth < kEnclosingLoops; ++depth) builder.end_loop();
  const tiles::Program program = builder.finish();

  const StepTotals shared = total_steps(program, target, 0, staging);
  const StepTotals each = total_steps(program, target, staging, program.steps.size());
  const auto strips = static_cast<double>(order.count());
  const Index cut_axes = std::ranges::count_if(group.strips, [](Index count) { return count > 1; });
  const double stagings = cut_axes > 1 ? strips / static_cast<double>(order.run_length()) : 1;
  GroupCost cost{true,
                 order.count(),
                 each.work * strips + shared.work * stagings,
                 each.dma * strips + shared.dma * stagings,
                 each.dma + shared.dma,
                 peak_bytes(program, target, first_own, staging, held)};
  cost.streamed_bytes = std::min(each.landed, cost.bytes);
  // Whoever reads a result that is held in strips must join them first.
  for (const Value& part : held) {
    if (order.count() > 1)
      cost.work += static_cast<double>(part.type().bytes()) * strips / target.tiles.copy_bytes_per_cycle /
                   target.tiles.count;
  }
  return cost;
}

}  // namespace tilesim::compiler
