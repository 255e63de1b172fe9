#include "compiler/schedule/schedule_lowering.hpp"

#include <unordered_map>

#include "compiler/schedule/strips.hpp"
#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {
namespace {

using memory::Space;

class ScheduleLowering {
 public:
  ScheduleLowering(const Problem& problem, const Schedule& schedule)
      : problem_(problem),
        graph_(problem.graph),
        schedule_(schedule),
        lowering_(problem.job),
        builder_(lowering_.builder()),
        copies_(graph_.buffers.size()) {}

  Stage lower() {
    for (const Group& group : schedule_.groups) {
      const auto& progress = problem_.job.progress;
      if (progress)
        progress("placing", static_cast<double>(group.first) / static_cast<double>(graph_.tasks.size()));
      lower_group(group);
    }
    return lowering_.finish();
  }

 private:
  struct Copies {
    std::optional<Value> tcm;
    std::optional<Value> main;
  };

  bool held(int buffer, int task) const { return is_held(graph_, schedule_.residency, buffer, task); }
  std::string name_of(int buffer) const { return lowering_.name_of(graph_.buffers[buffer].tensor); }

  /// Brings a buffer to where the schedule has it at this task.
  void prepare(int buffer, int task) {
    Copies& copies = copies_[buffer];
    const Buffer& wanted = graph_.buffers[buffer];
    const bool pinned = schedule_.residency.pinned[buffer];
    if (wanted.producer < 0 && !copies.tcm && !copies.main) {
      lowering_.add_source(wanted.tensor, pinned ? Space::Tcm : Space::Main);
      (pinned ? copies.tcm : copies.main) = lowering_.value(wanted.tensor);
    }
    const std::size_t use = std::ranges::lower_bound(wanted.uses, task) - wanted.uses.begin();
    if (!pinned && !schedule_.residency.kept[buffer][use] && copies.main) copies.tcm.reset();
    if (!copies.tcm && held(buffer, task)) copies.tcm = fill_tcm(builder_, *copies.main, name_of(buffer));
  }

  /// Views are lowered afresh for each task, over the copies that it is to read. The stack is ours, since a
  /// chain of views may be long.
  Value resolve(TensorId wanted) {
    std::vector<TensorId> open{wanted};
    while (!open.empty()) {
      const TensorId id = open.back();
      const int view = graph_.view_of_tensor[id];
      if (view < 0 || resolved_.contains(id)) {
        if (view < 0) resolved_.try_emplace(id, stored_value(id));
        open.pop_back();
        continue;
      }
      const Node& node = problem_.job.graph.nodes()[view];
      Values inputs;
      for (const TensorId input : node.inputs) {
        const auto known = resolved_.find(input);
        known == resolved_.end() ? open.push_back(input) : inputs.push_back(known->second);
      }
      if (open.back() != id) continue;
      const Values outputs =
          lowering_.lower(*node.op, inputs, problem_.job.graph.types(node.outputs), nullptr);
      for (std::size_t output = 0; output < outputs.size(); ++output)
        resolved_.emplace(node.outputs[output], outputs[output]);
    }
    return resolved_.at(wanted);
  }

  Value stored_value(TensorId id) {
    const int buffer = graph_.buffer_of_tensor[id];
    if (buffer < 0) return lowering_.value(id);
    const Copies& copies = copies_[buffer];
    return builder_.reshape(copies.tcm ? *copies.tcm : *copies.main, problem_.job.graph.info(id).type.shape);
  }

  std::vector<Values> whole_inputs(const Group& group) {
    std::vector<Values> inputs;
    for (int number = group.first; number <= group.last; ++number) {
      const Task& task = problem_.task(number);
      const int chained = number > group.first ? chained_input(problem_, number) : -1;
      lowering_.begin_node(task.node);
      for (int input = 0; input < std::ssize(task.inputs); ++input) {
        for (const int buffer : task.sources[input]) {
          if (input != chained) prepare(buffer, number);
        }
      }
      resolved_.clear();
      Values& values = inputs.emplace_back();
      for (const TensorId id : problem_.job.graph.nodes()[task.node].inputs) {
        values.push_back(std::ssize(values) == chained ? Value() : resolve(id));
      }
    }
    return inputs;
  }

  void lower_group(const Group& group) {
    StripRunner runner(problem_, schedule_.forms, group, lowering_, whole_inputs(group));
    const StripOrder order(problem_, schedule_.forms, group);
    const Task& last = problem_.task(group.last);
    std::vector<std::vector<Piece>> pieces(last.outputs.size());
    const auto strip_at = [&](Index number) {
      std::optional<GroupStrip> strip = cut_group(problem_, group, order.box(number));
      ensure(strip.has_value(), "the search checked that every strip can be cut");
      return *std::move(strip);
    };
    GroupStrip strip = strip_at(0);
    for (Index number = 0; number < order.count(); ++number) {
      const bool is_last = number + 1 == order.count();
      GroupStrip next = is_last ? GroupStrip() : strip_at(number + 1);
      runner.stage_shared(strip, is_last ? nullptr : &next);
      const Values results = runner.run(strip);
      for (std::size_t output = 0; output < results.size(); ++output) {
        const Dims origin = group.strips.empty() ? Dims::filled(results[output].shape().size(), 0)
                                                 : strip.boxes.back().origin;
        deliver(group.last, last.results[output], results[output], origin, pieces[output]);
      }
      strip = std::move(next);
    }
    for (std::size_t output = 0; output < pieces.size(); ++output) {
      if (!pieces[output].empty())
        copies_[last.results[output]].tcm = Value(last.outputs[output], std::move(pieces[output]));
    }
  }

  /// Stores a result, or one strip of it, if it is needed in main memory; and adds it to `pieces` if it is
  /// held.
  void deliver(int task, int buffer, Value result, const Dims& origin, std::vector<Piece>& pieces) {
    const Buffer& whole = graph_.buffers[buffer];
    Copies& copies = copies_[buffer];
    const bool is_whole = result.shape().product() == whole.type.shape.product();
    if (whole.producer == task && is_whole && lies_in(builder_, result, Space::Main)) {
      copies.main = result;
      return;
    }
    if (result.has_gaps()) result = builder_.solid(result);
    if (needs_main_memory(graph_, schedule_.residency, buffer)) {
      if (!copies.main) {
        const tiles::VariableId id =
            builder_.add_in_main_memory(name_of(buffer), whole.type, traces::Category::Activations);
        builder_.program().variables[id].layout = layout_of(graph_, schedule_.forms, whole);
        copies.main = builder_.value_of(id);
      }
      const tiles::VariableId home = copies.main->pieces()[0].variable;
      const Dims shape = builder_.variable(home).mapping.shape();
      is_whole ? builder_.write(builder_.reshape(result, shape), home, Dims::filled(shape.size(), 0))
               : builder_.write(result, home, origin);
    }
    if (whole.producer != task || !held(buffer, task)) return;
    for (Piece piece : result.pieces()) {
      for (int axis = 0; axis < origin.size(); ++axis) piece.origin[axis] += origin[axis];
      pieces.push_back(std::move(piece));
    }
  }

  const Problem& problem_;
  const TaskGraph& graph_;
  const Schedule& schedule_;
  GraphLowering lowering_;
  ProgramBuilder& builder_;
  std::vector<Copies> copies_;
  std::unordered_map<TensorId, Value> resolved_;
};

}  // namespace

Stage lower_schedule(const Problem& problem, const Schedule& schedule) {
  return ScheduleLowering(problem, schedule).lower();
}

}  // namespace tilesim::compiler
