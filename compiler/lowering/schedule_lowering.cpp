#include "compiler/lowering/schedule_lowering.hpp"

#include <set>
#include <unordered_map>

#include "compiler/lowering/strip_loop.hpp"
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

  Stage lower(const std::function<void(double)>& progress) {
    const std::vector<bool> is_called = kinds_in_several_layers();
    for (const Group& group : schedule_.groups) {
      progress(static_cast<double>(group.first) / static_cast<double>(graph_.tasks.size()));
      const Task& task = problem_.task(group.last);
      lowering_.begin_node(task.node);
      if (task.begins_repeat >= 0) {
        begin_repeat(graph_.repeats[task.begins_repeat]);
      } else if (task.ends_repeat) {
        end_repeat();
      } else {
        is_called[task.kind] ? lower_call(group) : lower_group(group);
      }
    }
    return lowering_.finish();
  }

 private:
  struct Copies {
    std::optional<Value> tcm;
    std::optional<Value> main;
  };

  /// What several layers do alike is a function, whose exchanges have one copy of their code.
  std::vector<bool> kinds_in_several_layers() const {
    const auto layer_of = [&](int node) { return problem_.job.graph.nodes()[node].origin.layer; };
    std::vector<bool> several(graph_.kinds.size());
    for (const Task& task : graph_.tasks) {
      if (layer_of(task.node) != layer_of(graph_.kinds[task.kind].node)) several[task.kind] = true;
    }
    return several;
  }

  void lower_group(const Group& group) { group.cut.is_whole() ? lower_task(group) : lower_loop(group); }

  void lower_call(const Group& group) {
    const Task& task = problem_.task(group.last);
    // A function runs on the same tiles each time, unless that would pile weights up on them.
    const auto is_weight = [&](int buffer) { return graph_.buffers[buffer].persistent; };
    const int next_tile = builder_.next_tile();
    const auto [first, is_first] = first_tiles_.try_emplace(task.kind, next_tile);
    const bool returns = !is_first && std::ranges::none_of(task.operands, is_weight);
    if (returns) builder_.next_tile() = first->second;
    std::vector<tiles::Step>& steps = builder_.program().steps;
    const std::size_t first_step = steps.size();
    lower_group(group);
    if (returns) builder_.next_tile() = next_tile;
    for (std::size_t step = first_step; step < steps.size(); ++step) {
      if (auto* exchange = std::get_if<tiles::Exchange>(&steps[step].action)) exchange->outlined = true;
    }
  }

  bool held(int buffer, int task) const { return is_held(graph_, schedule_.residency, buffer, task); }
  bool stored(int buffer) const { return needs_main_memory(graph_, schedule_.residency, buffer); }
  std::string name_of(int buffer) const { return lowering_.name_of(graph_.buffers[buffer].tensor); }

  void meet_source(int buffer) {
    Copies& copies = copies_[buffer];
    if (graph_.buffers[buffer].producer >= 0 || copies.tcm || copies.main) return;
    const bool pinned = schedule_.residency.pinned[buffer];
    (pinned ? copies.tcm : copies.main) =
        lowering_.add_source(graph_.buffers[buffer].tensor, pinned ? Space::Tcm : Space::Main);
  }

  /// Brings a buffer to where the schedule has it at this task.
  void prepare(int buffer, int task) {
    meet_source(buffer);
    if (schedule_.residency.pinned[buffer]) return;
    Copies& copies = copies_[buffer];
    const std::vector<int>& uses = graph_.buffers[buffer].uses;
    const std::size_t use = std::ranges::lower_bound(uses, task) - uses.begin();
    if (!schedule_.residency.kept[buffer][use] && copies.main) copies.tcm.reset();
    if (!copies.tcm && held(buffer, task)) copies.tcm = fill_tcm(builder_, *copies.main, name_of(buffer));
  }

  /// Views are lowered over the copies that a task is to read. The stack is ours, since a chain of views may
  /// be long.
  Value resolve(TensorId wanted) {
    const Graph& graph = problem_.job.graph;
    for (std::vector<TensorId> open{graph_.same_tensor[wanted]}; !open.empty();) {
      const TensorId id = open.back();
      const int view = graph_.view_of_tensor[id];
      if (view < 0 && !resolved_.contains(id)) resolved_.emplace(id, stored_value(id));
      if (resolved_.contains(id)) {
        open.pop_back();
        continue;
      }
      const Node& node = graph.nodes()[view];
      Values inputs;
      for (const TensorId input : node.inputs) {
        const auto known = resolved_.find(graph_.same_tensor[input]);
        known == resolved_.end() ? open.push_back(graph_.same_tensor[input])
                                 : inputs.push_back(known->second);
      }
      if (open.back() != id) continue;
      const Values outputs = lowering_.lower(*node.op, inputs, graph.types(node.outputs), nullptr);
      for (std::size_t output = 0; output < outputs.size(); ++output)
        resolved_.emplace(node.outputs[output], outputs[output]);
    }
    return resolved_.at(graph_.same_tensor[wanted]);
  }

  Value stored_value(TensorId id) {
    const int buffer = graph_.buffer_of_tensor[id];
    if (buffer < 0) return lowering_.add_source(id, Space::Tcm);
    const Copies& copies = copies_[buffer];
    return builder_.reshape(copies.tcm ? *copies.tcm : *copies.main, problem_.job.graph.info(id).type.shape);
  }

  Values whole_inputs(int number, int chained = -1) {
    const Task& task = problem_.task(number);
    lowering_.begin_node(task.node);
    for (const int buffer : task.operands) {
      if (chained < 0 || buffer != task.sources[chained][0]) prepare(buffer, number);
    }
    if (!problem_.is_all_on_tiles()) resolved_.clear();
    Values values;
    for (const TensorId id : problem_.job.graph.nodes()[task.node].inputs)
      values.push_back(std::ssize(values) == chained ? Value() : resolve(id));
    return values;
  }

  VariableId add_in_main_memory(int buffer) {
    const Buffer& whole = graph_.buffers[buffer];
    const VariableId id = builder_.add_in_main_memory(name_of(buffer), whole.type, Category::Activations);
    builder_.program().variables[id].layout = problem_.layout_of(whole);
    return id;
  }

  VariableId main_home(int buffer) {
    std::optional<Value>& main = copies_[buffer].main;
    if (!main) main = builder_.value_of(*own_homes_.insert(add_in_main_memory(buffer)).first);
    return main->pieces()[0].variable;
  }

  /// DMA has one end on the tiles.
  void store(Value value, VariableId home) {
    if (!lies_in(builder_, value, Space::Tcm))
      value = fill_tcm(builder_, value, builder_.variable(home).name);
    const Dims shape = builder_.variable(home).mapping.shape();
    builder_.write(builder_.reshape(value, shape), home, Dims::filled(shape.size(), 0));
  }

  bool is_all_of_variable(const Value& value) const {
    return value.sole_piece() != nullptr && value.sole_piece()->view.is_dense() &&
           value.sole_piece()->shifts.empty();
  }

  void lower_task(const Group& group) {
    const Task& task = problem_.task(group.last);
    const Values inputs = whole_inputs(group.last);
    const auto first_own = static_cast<VariableId>(builder_.program().variables.size());
    const Values results = lower_whole(problem_, group, inputs, lowering_);
    for (int output = 0; output < std::ssize(results); ++output) {
      const int buffer = task.results[output];
      const Value& result = results[output];
      Copies& copies = copies_[buffer];
      for (const Piece& piece : result.pieces()) own_homes_.erase(piece.variable);
      const bool in_main = !result.pieces().empty() && lies_in(builder_, result, Space::Main);
      if (graph_.buffers[buffer].producer != group.last) {
        if (in_main || schedule_.residency.pinned[buffer]) continue;
        const memory::View& view = inputs[*problem_.kind(group.last).op->overwrites(output)].pieces()[0].view;
        store(view.is_dense() ? result : result.transposed(view.storage_order()), main_home(buffer));
      } else if (result.shape().product() == 0 || (in_main && !copies.main)) {
        copies.main = result;
      } else if (in_main && is_all_of_variable(result) && result.pieces()[0].variable >= first_own &&
                 builder_.variable(result.pieces()[0].variable).mapping.shape().product() ==
                     result.shape().product()) {
        // In a repeat, the op's own variable is this turn's home.
        builder_.program().variables[result.pieces()[0].variable].rotation =
            builder_.variable(main_home(buffer)).rotation;
      } else {
        if (stored(buffer)) store(result, main_home(buffer));
        if (held(buffer, group.last)) copies.tcm = result;
      }
    }
  }

  /// The copy in main memory of an input that dies here, and of which each strip reads just what it then
  /// writes.
  std::optional<Value> dying_twin(const Group& group) const {
    const Task& task = problem_.task(group.last);
    const Kind& kind = problem_.kind(group.last);
    const auto is_parallel = [](const IterationAxis& axis) {
      return axis.kind == IterationAxis::Kind::Parallel;
    };
    if (task.results.size() != 1 || !std::ranges::all_of(kind.space->axes, is_parallel)) return std::nullopt;
    const auto follows = [](const IndexMap& read, const IndexMap& written) {
      return read.axis == written.axis && !read.window;
    };
    for (std::size_t input = 0; input < kind.inputs.size(); ++input) {
      const Piece* piece = kind.views[input].sole_piece();
      if (piece == nullptr || !piece->view.is_dense() || kind.inputs[input] != kind.outputs[0]) continue;
      const int number = task.sources[input][0];
      const Buffer& buffer = graph_.buffers[number];
      const std::optional<Value>& main = copies_[number].main;
      const auto shows_it = [&](const std::vector<int>& shown) {
        return std::ranges::count(shown, number) > 0;
      };
      if (main && !main->pieces().empty() && own_homes_.contains(main->pieces()[0].variable) &&
          buffer.type == kind.outputs[0] && !buffer.rotates && !buffer.has_fixed_place &&
          !buffer.overwritten && problem_.task(buffer.producer).section == task.section &&
          buffer.uses.back() == group.last && buffer.before(buffer.uses.size() - 1) < group.first &&
          std::ranges::count_if(task.sources, shows_it) == 1 &&
          problem_.layout_of(buffer) == problem_.layout_of(graph_.buffers[task.results[0]]) &&
          std::ranges::equal(kind.space->inputs[input], kind.space->outputs[0], follows))
        return main;
    }
    return std::nullopt;
  }

  void lower_loop(const Group& group) {
    GroupOperands operands;
    for (int task = group.first; task <= group.last; ++task)
      operands.inputs.push_back(whole_inputs(task, task > group.first ? chained_input(graph_, task) : -1));
    for (const int buffer : problem_.task(group.last).results) {
      const Buffer& whole = graph_.buffers[buffer];
      std::vector<VariableId>& homes = operands.homes.emplace_back();
      if (held(buffer, group.last)) {
        homes.push_back(add_on_tiles(builder_, name_of(buffer), whole.type, problem_.layout_of(whole)));
        copies_[buffer].tcm = builder_.value_of(homes.back());
      }
      if (stored(buffer) && !copies_[buffer].main) copies_[buffer].main = dying_twin(group);
      if (stored(buffer)) homes.push_back(main_home(buffer));
    }
    lower_strip_loop(problem_, group, operands, lowering_);
  }

  /// The variable that holds a member of a family, with its elements in order.
  VariableId home_of_member(int buffer) {
    meet_source(buffer);
    std::optional<Value>& main = copies_[buffer].main;
    if (!is_all_of_variable(*main)) {
      const VariableId home = add_in_main_memory(buffer);
      store(*main, home);
      main = builder_.value_of(home);
    }
    return main->pieces()[0].variable;
  }

  void begin_repeat(const Repeat& repeat) {
    for (const Family& family : repeat.families) {
      for (std::size_t turn = 0; family.is_produced && turn < family.members.size(); ++turn) {
        copies_[family.members[turn]].main =
            family.is_short_lived && turn >= 2 ? *copies_[family.members[turn - 2]].main
                                               : builder_.value_of(add_in_main_memory(family.members[turn]));
      }
    }
    std::vector<tiles::Rotation> rotations;
    for (const Family& family : repeat.families) {
      tiles::Rotation& rotation = rotations.emplace_back(tiles::Rotation{.depth = builder_.loop_depth()});
      for (const int member : family.members) rotation.among.push_back(home_of_member(member));
    }
    for (std::size_t family = 0; family < rotations.size(); ++family) {
      const int first = repeat.families[family].members[0];
      const tiles::Variable like = builder_.variable(rotations[family].among[0]);
      const VariableId id = builder_.add_in_main_memory(like.name, graph_.buffers[first].type, like.category);
      builder_.program().variables[id].persistent = like.persistent;
      builder_.program().variables[id].rotation = std::move(rotations[family]);
      outside_repeat_.emplace_back(first,
                                   std::exchange(copies_[first], {std::nullopt, builder_.value_of(id)}));
    }
    repeat_ = &repeat;
    builder_.begin_loop(repeat.count);
    auto& loop = std::get<tiles::LoopBegin>(builder_.program().steps.back().action);
    loop.draws_anew = false;
    loop.layers = repeat.layers;
  }

  void end_repeat() {
    builder_.end_loop();
    for (auto& [buffer, copies] : std::exchange(outside_repeat_, {})) copies_[buffer] = std::move(copies);
    lowering_.repeat_plans(*repeat_);
  }

  const Problem& problem_;
  const TaskGraph& graph_;
  const Schedule& schedule_;
  GraphLowering lowering_;
  ProgramBuilder& builder_;
  std::vector<Copies> copies_;
  std::unordered_map<TensorId, Value> resolved_;
  std::set<VariableId> own_homes_;  ///< Variables in main memory that only one buffer shows.
  std::map<int, int> first_tiles_;  ///< By kind.
  const Repeat* repeat_ = nullptr;
  std::vector<std::pair<int, Copies>> outside_repeat_;  ///< Of the buffers that stand for their families.
};

}  // namespace

Stage lower_schedule(const Problem& problem, const Schedule& schedule,
                     const std::function<void(double)>& progress) {
  return ScheduleLowering(problem, schedule).lower(progress);
}

}  // namespace tilesim::compiler
