#include "compiler/schedule/tasks.hpp"

#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {
namespace {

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
    const Index elements = info.type.shape.product();
    if (elements == 0 || (info.role == Role::Constant && elements == 1)) {
      dense_[id] = Value::uniform(info.type, 0);
      return;
    }
    bind(id, add_buffer({id, info.type, -1, 0, {}, info.role != Role::Input}));
  }

  int add_buffer(Buffer buffer) {
    found_.buffers.push_back(std::move(buffer));
    return static_cast<int>(found_.buffers.size()) - 1;
  }

  void bind(TensorId id, int buffer) {
    const memory::TensorType& type = graph_.info(id).type;
    found_.buffer_of_tensor[id] = buffer;
    shown_[id] = {buffer};
    dense_[id] = type.shape.product() == 0 ? Value::uniform(type, 0)
                                           : Value(scratch_.add_in_main_memory("", type, {}), type);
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

  void add_task(int node, const OpPtr& op, const Types& outputs) {
    const Node& current = graph_.nodes()[node];
    const int number = static_cast<int>(found_.tasks.size());
    Task task{node, op, graph_.types(current.inputs), outputs};
    task.forms = op->forms({job_.target, job_.plan, task.inputs, outputs});
    const auto is_empty = [](const memory::TensorType& type) { return type.shape.product() == 0; };
    task.can_be_cut = !outputs.empty() && !is_empty(outputs[0]) &&
                      std::ranges::none_of(task.inputs, is_empty) && op->space(task.inputs).has_value();
    bool in_place = false;
    for (const TensorId input : current.inputs) task.sources.push_back(shown_[input]);
    for (int output = 0; output < std::ssize(outputs); ++output) {
      const TensorId id = current.outputs[output];
      if (const std::optional<int> input = op->overwrites(output);
          input && task.sources[*input].size() == 1) {
        task.results.push_back(task.sources[*input][0]);
        Buffer& buffer = found_.buffers[task.results.back()];
        buffer.overwritten = in_place = true;
        task.can_be_cut = task.can_be_cut && buffer.type.shape == outputs[output].shape;
      } else {
        task.results.push_back(add_buffer({id, outputs[output], number, output}));
      }
      bind(id, task.results.back());
    }
    for (const std::vector<int>& buffers : task.sources) {
      for (const int buffer : buffers)
        add_use(found_.buffers[buffer], number, op->has_side_effects() && !in_place);
    }
    if (op->has_side_effects() && current.inputs.empty() && outputs.empty()) ++section_;
    found_.section.push_back(section_);
    found_.tasks.push_back(std::move(task));
  }

  static void add_use(Buffer& buffer, int task, bool fixes_place) {
    if (buffer.uses.empty() || buffer.uses.back() != task) buffer.uses.push_back(task);
    buffer.has_fixed_place = buffer.has_fixed_place || fixes_place;
  }

  const PlacementJob& job_;
  const Graph& graph_;
  ProgramBuilder scratch_;
  std::vector<std::vector<int>> shown_;
  std::vector<std::optional<Value>> dense_;  ///< Each tensor, were every buffer dense.
  int section_ = 0;
  TaskGraph found_;
};

}  // namespace

TaskGraph find_tasks(const PlacementJob& job) { return TaskFinder(job).find(); }

}  // namespace tilesim::compiler
