#include "compiler/lowering/tasks.hpp"

#include <numeric>
#include <unordered_map>

#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {
namespace {

bool has_no_elements(const TensorType& type) { return type.shape.product() == 0; }

std::string key_of(const Kind& kind) {
  Fingerprint print;
  print.add(fingerprint_of(*kind.op, kind.inputs), kind.outputs, kind.operands);
  for (const Value& view : kind.views) {
    print.add(view.fill(), view.pieces().size());
    for (const Piece& piece : view.pieces())
      print.add(piece.variable, piece.view.shape, piece.view.strides, piece.view.offset, piece.origin);
  }
  return print.bytes();
}

/// Strips of a result that is computed in place are written back by position.
bool overwrites_only_whole_operands(const Kind& kind) {
  for (int output = 0; output < std::ssize(kind.outputs); ++output) {
    const std::optional<int> input = kind.op->overwrites(output);
    if (!input) continue;
    const Piece* piece = kind.views[*input].sole_piece();
    if (piece == nullptr || !piece->view.is_dense() || kind.operands[piece->variable] != kind.outputs[output])
      return false;
  }
  return true;
}

class TaskFinder {
 public:
  explicit TaskFinder(const PlacementJob& job)
      : job_(job),
        graph_(job.graph),
        scratch_(job.target),
        shown_(graph_.tensor_count()),
        dense_(graph_.tensor_count()) {
    found_.buffer_of_tensor.assign(graph_.tensor_count(), -1);
    found_.view_of_tensor.assign(graph_.tensor_count(), -1);
    found_.same_tensor.resize(graph_.tensor_count());
    std::iota(found_.same_tensor.begin(), found_.same_tensor.end(), 0);
  }

  TaskGraph find() {
    for (int node = 0; node < std::ssize(graph_.nodes()); ++node) {
      const Node& current = graph_.nodes()[node];
      for (const TensorId input : current.inputs) meet(input);
      if (!current.op->is_view() || current.op->has_side_effects()) {
        add_task(node, current.op, graph_.types(current.outputs));
      } else if (!add_view(node)) {
        add_task(node, kernels::dense_copy(), graph_.types(current.inputs));
      }
    }
    return std::move(found_);
  }

 private:
  void meet(TensorId id) {
    const TensorInfo& info = graph_.info(id);
    if (dense_[id]) return;
    if (const std::optional<double> number = sole_number(info)) {
      dense_[id] = Value::uniform(info.type, *number);
      return;
    }
    add_buffer(id, {id, info.type, -1, 0, {}, info.role != Role::Input});
  }

  int add_buffer(TensorId id, Buffer buffer) {
    const int number = static_cast<int>(found_.buffers.size());
    found_.buffers.push_back(std::move(buffer));
    found_.buffer_of_tensor[id] = number;
    shown_[id] = {number};
    const TensorType& type = graph_.info(id).type;
    if (has_no_elements(type)) {
      dense_[id] = Value::uniform(type, 0);
      return number;
    }
    const VariableId variable = scratch_.add_in_main_memory("", type, {});
    buffer_of_variable_.resize(variable + 1, -1);
    buffer_of_variable_[variable] = number;
    dense_[id] = Value(variable, type);
    return number;
  }

  /// Returns false for a reshape that strides cannot express: that copy may be too large to make whole.
  bool add_view(int node) {
    const Node& view = graph_.nodes()[node];
    Values inputs;
    std::vector<int> shown;
    for (const TensorId input : view.inputs) {
      inputs.push_back(*dense_[input]);
      shown.insert(shown.end(), shown_[input].begin(), shown_[input].end());
    }
    std::ranges::sort(shown);
    shown.erase(std::unique(shown.begin(), shown.end()), shown.end());
    const Types outputs = graph_.types(view.outputs);
    const std::size_t steps = scratch_.program().steps.size();
    const Index elements = outputs[0].shape.product();
    const Values values = elements == 0 ? Values{Value::uniform(outputs[0], 0)}
                                        : view.op->lower({scratch_, job_.plan, inputs, outputs});
    if (scratch_.program().steps.size() > steps && inputs.size() == 1 &&
        inputs[0].shape().product() == elements)
      return false;
    for (std::size_t output = 0; output < values.size(); ++output) {
      dense_[view.outputs[output]] = values[output];
      shown_[view.outputs[output]] = shown;
      found_.view_of_tensor[view.outputs[output]] = node;
    }
    return true;
  }

  /// Nothing for a view that takes a copy of its own.
  std::optional<Value> over_operands(const Value& dense, const std::vector<int>& operands) const {
    std::vector<Piece> pieces = dense.pieces();
    for (Piece& piece : pieces) {
      if (piece.variable >= std::ssize(buffer_of_variable_) || buffer_of_variable_[piece.variable] < 0)
        return std::nullopt;
      piece.variable = static_cast<int>(std::ranges::find(operands, buffer_of_variable_[piece.variable]) -
                                        operands.begin());
    }
    return Value(dense.type(), std::move(pieces), dense.fill());
  }

  int kind_of(const Task& task, const OpPtr& op, const Types& outputs) {
    const Node& node = graph_.nodes()[task.node];
    Kind kind{op, task.node, graph_.types(node.inputs), outputs};
    for (const int buffer : task.operands) kind.operands.push_back(found_.buffers[buffer].type);
    bool is_comparable = true;
    for (const TensorId input : node.inputs) {
      const std::optional<Value> view = over_operands(*dense_[input], task.operands);
      is_comparable = is_comparable && view;
      kind.views.push_back(view.value_or(Value::uniform(dense_[input]->type(), 0)));
    }
    const int number = static_cast<int>(found_.kinds.size());
    if (is_comparable) {
      const auto [known, is_new] = kinds_.try_emplace(kind.key = key_of(kind), number);
      if (!is_new) return known->second;
    }
    kind.forms = op->forms({job_.target, job_.plan, kind.inputs, outputs});
    if (!outputs.empty() && std::ranges::none_of(outputs, has_no_elements) &&
        std::ranges::none_of(kind.inputs, has_no_elements) && overwrites_only_whole_operands(kind))
      kind.space = op->space(kind.inputs);
    found_.kinds.push_back(std::move(kind));
    return number;
  }

  void add_task(int node, const OpPtr& op, const Types& outputs) {
    const Node& current = graph_.nodes()[node];
    const int number = static_cast<int>(found_.tasks.size());
    Task task{node};
    for (const TensorId input : current.inputs) {
      task.sources.push_back(shown_[input]);
      for (const int buffer : shown_[input]) {
        if (std::exchange(last_reader_[buffer], number + 1) <= number) task.operands.push_back(buffer);
      }
    }
    task.kind = kind_of(task, op, outputs);
    bool in_place = false;
    for (int output = 0; output < std::ssize(outputs); ++output) {
      const TensorId id = current.outputs[output];
      const std::optional<int> input = op->overwrites(output);
      if (!input || task.sources[*input].size() != 1) {
        task.results.push_back(add_buffer(id, {id, outputs[output], number, output}));
        continue;
      }
      const TensorId target = current.inputs[*input];
      task.results.push_back(task.sources[*input][0]);
      found_.buffers[task.results.back()].overwritten = in_place = true;
      found_.same_tensor[id] = found_.same_tensor[target];
      shown_[id] = shown_[target];
      dense_[id] = dense_[target];
    }
    for (const int operand : task.operands) {
      Buffer& buffer = found_.buffers[operand];
      buffer.uses.push_back(number);
      buffer.has_fixed_place = buffer.has_fixed_place || (op->has_side_effects() && !in_place);
    }
    if (op->has_side_effects() && current.inputs.empty() && outputs.empty()) ++section_;
    task.section = section_;
    found_.tasks.push_back(std::move(task));
  }

  const PlacementJob& job_;
  const Graph& graph_;
  ProgramBuilder scratch_;
  std::vector<int> buffer_of_variable_;
  std::vector<std::vector<int>> shown_;
  std::vector<std::optional<Value>> dense_;   ///< Each tensor, were every buffer dense.
  std::unordered_map<int, int> last_reader_;  ///< For each buffer, one more than the task's number.
  std::unordered_map<std::string, int> kinds_;
  int section_ = 0;
  TaskGraph found_;
};

}  // namespace

std::optional<double> sole_number(const TensorInfo& info) {
  const Index elements = info.type.shape.product();
  if (elements == 0) return 0;
  if (info.role == Role::Constant && elements == 1) return info.value->doubles().front();
  return std::nullopt;
}

TaskGraph find_tasks(const PlacementJob& job) { return TaskFinder(job).find(); }

}  // namespace tilesim::compiler
