#include "compiler/schedule/strips.hpp"

#include "compiler/schedule/fronts.hpp"
#include "kernels/elementwise/alignment.hpp"
#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {

std::optional<Strip> strip_of(const Op& op, const Types& inputs, const Box& box) {
  const std::optional<IterationSpace> space = op.space(inputs);
  if (!space || space->outputs[0].size() != static_cast<std::size_t>(box.rank())) return std::nullopt;
  const Types outputs = op.infer(inputs);
  if (std::ranges::any_of(outputs, [&](const TensorType& type) { return type.shape != outputs[0].shape; }))
    return std::nullopt;
  Part part{Box::whole(space->extents())};
  for (int own = 0; own < box.rank(); ++own) {
    const int axis = space->outputs[0][own].axis;
    if (axis < 0 && box.extent[own] != outputs[0].shape[own]) return std::nullopt;
    if (axis < 0) continue;
    const IterationAxis& loop = space->axes[axis];
    if (box.origin[own] % loop.grain != 0 || (box.end(own) % loop.grain != 0 && box.end(own) != loop.extent))
      return std::nullopt;
    part.box.origin[axis] = box.origin[own];
    part.box.extent[axis] = box.extent[own];
  }
  for (const Index first : part.box.origin) part.origin.push_back({first});
  if (space->coverage && space->coverage(part.box) != Coverage::All) part.coverage = Coverage::Some;
  Strip strip;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    strip.inputs.push_back(IterationSpace::box_of(space->inputs[i], inputs[i].shape, part.box));
    if (strip.inputs.back().elements() == 0) return std::nullopt;
  }
  strip.op = op.part(inputs, part);
  return strip;
}

int chained_input(const Problem& problem, int task) {
  const Task& consumer = problem.task(task);
  const Task& producer = problem.task(task - 1);
  if (!consumer.can_be_cut || !producer.can_be_cut || producer.results.size() != 1 ||
      producer.op->has_side_effects())
    return -1;
  const Buffer& buffer = problem.graph.buffers[producer.results[0]];
  const auto shows_it = [&](const std::vector<int>& shown) {
    return std::ranges::count(shown, producer.results[0]) > 0;
  };
  if (buffer.uses.size() != 1 || buffer.overwritten || std::ranges::count_if(consumer.sources, shows_it) != 1)
    return -1;
  const auto input = std::ranges::find_if(consumer.sources, shows_it) - consumer.sources.begin();
  const bool direct = problem.job.graph.nodes()[consumer.node].inputs[input] == buffer.tensor &&
                      consumer.inputs[input] == buffer.type;
  return direct ? static_cast<int>(input) : -1;
}

Dims strip_grains(const Problem& problem, const std::vector<int>& forms, int task) {
  const Task& cut = problem.task(task);
  const Dims& shape = cut.outputs[0].shape;
  const tiles::TileSpec& tile = problem.job.target.tiles;
  Dims grains = Dims::filled(shape.size(), 1);
  if (shape.empty()) return grains;
  grains.back() = std::max<Index>(1, problem.job.target.dma.burst / bytes_of(cut.outputs[0].dtype));
  if (const auto* mode = find_matrix_mode(tile, cut.outputs[0].dtype, problem.job.plan.partials)) {
    grains.back() = std::max(grains.back(), mode->block_out);
  }
  if (cut.forms[forms[task]].outputs[0].layout == memory::Layout::Crouton) {
    const Dims chunk = memory::crouton_chunk(cut.outputs[0].dtype);
    std::copy(chunk.begin(), chunk.end(), grains.end() - chunk.size());
  }
  return grains;
}

StripOrder::StripOrder(const Problem& problem, const std::vector<int>& forms, const Group& group)
    : order_(Dims::iota(group.strips.size())) {
  if (group.strips.empty()) return;
  const Dims& shape = problem.task(group.last).outputs[0].shape;
  const Dims grains = strip_grains(problem, forms, group.last);
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool in_grains = ceil_div(shape[axis], grains[axis]) >= group.strips[axis];
    cuts_.push_back(memory::cut_evenly(shape[axis], group.strips[axis], 0, in_grains ? grains[axis] : 1));
  }
  if (group.first_axis_fastest) std::reverse(order_.begin(), order_.end());
  for (const Index axis : order_) counts_.push_back(std::ssize(cuts_[axis]));
}

Box StripOrder::box(Index number) const {
  Box box{order_, order_};
  for (int place = order_.size() - 1; place >= 0; --place) {
    const memory::Cut& cut = cuts_[order_[place]][number % counts_[place]];
    number /= counts_[place];
    box.origin[order_[place]] = cut.begin;
    box.extent[order_[place]] = cut.size();
  }
  return box;
}

std::vector<Box> StripOrder::diagonal() const {
  std::vector<Box> boxes;
  for (Index step = 0; !counts_.empty() && step < std::ranges::max(counts_); ++step) {
    Index number = 0;
    for (const Index count : counts_) number = number * count + std::min(step, count - 1);
    boxes.push_back(box(number));
  }
  return boxes;
}

Index StripOrder::typical() const {
  Index number = 0;
  for (int place = 0; place < order_.size(); ++place) {
    const memory::AxisCuts& cuts = cuts_[order_[place]];
    // The first cuts are the largest.
    number = number * counts_[place] + (cuts.size() > 2 && cuts[1].size() == cuts[0].size() ? 1 : 0);
  }
  return number;
}

Index StripOrder::run_length() const {
  const auto fastest = std::find_if(std::reverse_iterator(counts_.end()),
                                    std::reverse_iterator(counts_.begin()), [](Index n) { return n > 1; });
  return fastest.base() == counts_.begin() ? 1 : *fastest;
}

std::optional<GroupStrip> cut_group(const Problem& problem, const Group& group, const Box& box) {
  const int members = group.last - group.first + 1;
  GroupStrip strip{std::vector<Box>(members), std::vector<Strip>(members)};
  if (group.strips.empty()) return strip;
  strip.boxes.back() = box;
  for (int member = members - 1; member >= 0; --member) {
    const Task& task = problem.task(group.first + member);
    std::optional<Strip> part = strip_of(*task.op, task.inputs, strip.boxes[member]);
    if (!part) return std::nullopt;
    if (member > 0) strip.boxes[member - 1] = part->inputs[chained_input(problem, group.first + member)];
    strip.parts[member] = *std::move(part);
  }
  return strip;
}

StripRunner::StripRunner(const Problem& problem, const std::vector<int>& forms, const Group& group,
                         GraphLowering& lowering, std::vector<Values> inputs)
    : problem_(problem), forms_(forms), group_(group), lowering_(lowering), inputs_(std::move(inputs)) {}

void StripRunner::stage_shared(const GroupStrip& strip, const GroupStrip* next) {
  ProgramBuilder& builder = lowering_.builder();
  for (int member = 0; member < std::ssize(strip.parts) && next != nullptr; ++member) {
    const int number = group_.first + member;
    const Task& task = problem_.task(number);
    const int chained = member > 0 ? chained_input(problem_, number) : -1;
    for (int input = 0; input < std::ssize(strip.parts[member].inputs); ++input) {
      const Box& box = strip.parts[member].inputs[input];
      const OperandForm& form = task.forms[forms_[number]].inputs[input];
      const auto known = staged_.find({member, input});
      const bool is_staged = known != staged_.end() && known->second.box == box;
      if (input == chained || is_staged || box != next->parts[member].inputs[input] ||
          form.space == memory::Space::Main)
        continue;
      lowering_.begin_node(task.node);
      Value part = inputs_[member][input].sliced(box);
      if (form.layout) part = convert(builder, part, *form.layout);
      if (!lies_in(builder, part, memory::Space::Tcm))
        part = fill_tcm(builder, part, builder.variable(part.pieces()[0].variable).name);
      staged_.insert_or_assign({member, input}, Staged{box, part});
    }
  }
}

Value StripRunner::input_part(int member, int input, const Box& box) {
  const auto known = staged_.find({member, input});
  return known != staged_.end() && known->second.box == box ? known->second.value
                                                            : inputs_[member][input].sliced(box);
}

Values StripRunner::run(const GroupStrip& strip) {
  ProgramBuilder& builder = lowering_.builder();
  Values results;
  for (int member = 0; member < std::ssize(strip.parts); ++member) {
    const int number = group_.first + member;
    const Task& task = problem_.task(number);
    const Strip& part = strip.parts[member];
    const int chained = member > 0 ? chained_input(problem_, number) : -1;
    lowering_.begin_node(task.node);
    Work work{task, forms_[number], part.op ? *part.op : *task.op, inputs_[member], task.outputs};
    for (int input = 0; input < std::ssize(part.inputs); ++input) {
      work.inputs[input] = input == chained ? results[0] : input_part(member, input, part.inputs[input]);
    }
    for (int output = 0; output < std::ssize(work.outputs); ++output) {
      if (!group_.strips.empty()) work.outputs[output].shape = strip.boxes[member].extent;
      // An op that works in place does so on a copy in the TCM, which is then written back.
      const std::optional<int> target = task.op->overwrites(output);
      if (!target || lies_in(builder, work.inputs[*target], memory::Space::Tcm)) continue;
      work.inputs[*target] = fill_tcm(builder, work.inputs[*target],
                                      builder.variable(work.inputs[*target].pieces()[0].variable).name);
    }
    work.variant = fastest_within(problem_.fronts.of(work.op, types_of(work.inputs), work.outputs),
                                  group_.variant_bytes);
    results = lower_in_form(lowering_, std::move(work));
  }
  return results;
}

}  // namespace tilesim::compiler
