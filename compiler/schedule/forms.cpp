#include "compiler/schedule/forms.hpp"

#include <limits>

#include "compiler/schedule/strips.hpp"

namespace tilesim::compiler {
namespace {

using memory::Layout;
using memory::Space;

/// Outweighs any cycles, yet still lets the least bad form win where none fits.
constexpr double kCyclesPerMissingByte = 1e9;
constexpr int kMostSweeps = 8;

class FormChooser {
 public:
  FormChooser(const Problem& problem, Prober& prober)
      : problem_(problem), graph_(problem.graph), target_(problem.job.target) {
    for (int task = 0; task < std::ssize(graph_.tasks); ++task)
      own_cycles_.push_back(price_forms(task, prober));
  }

  /// Changing one task at a time cannot turn a whole chain round, so the search starts from both ends.
  std::vector<int> choose() {
    std::vector<int> best;
    double least = std::numeric_limits<double>::infinity();
    for (const Layout preferred : {Layout::Flat, Layout::Crouton}) {
      start_from(preferred);
      for (int sweep = 0; sweep < kMostSweeps && improve();) ++sweep;
      double total = 0;
      for (int task = 0; task < std::ssize(forms_); ++task)
        total += own_cycles_[task][forms_[task]] + entry_cycles(task);
      if (total < least) best = forms_;
      least = std::min(least, total);
    }
    return best;
  }

 private:
  /// With every operand already as the form wants it.
  std::vector<double> price_forms(int number, Prober& prober) const {
    const Task& task = graph_.tasks[number];
    std::vector<double> cycles(task.forms.size());
    const auto is_free = [](const OperandForm& operand) { return !operand.space; };
    const bool differ_in_layout_only = std::ranges::all_of(task.forms, [&](const Form& form) {
      return std::ranges::all_of(form.inputs, is_free) && std::ranges::all_of(form.outputs, is_free);
    });
    std::vector<int> forms(differ_in_layout_only ? 0 : graph_.tasks.size());
    for (int form = 0; form < std::ssize(cycles) && cycles.size() > 1; ++form) {
      const Form& operands = task.forms[form];
      const Group whole{number, number, {}, false, problem_.capacity};
      Holding holding = Holding::all(problem_, whole, true);
      Bytes held = 0;
      const auto count = [&](const OperandForm& operand, const memory::TensorType& type) {
        const Bytes bytes = stored_bytes(operand.layout.value_or(Layout::Flat), type.dtype, type.shape);
        // Padding takes room, and time whenever the tensor is copied.
        cycles[form] += copy_cycles(bytes - type.bytes());
        held += operand.space == Space::Main ? 0 : ceil_div(bytes, target_.tiles.count);
        return operand.space != Space::Main;
      };
      for (std::size_t i = 0; i < task.inputs.size(); ++i)
        holding.inputs[0][i] = count(operands.inputs[i], task.inputs[i]);
      for (std::size_t i = 0; i < task.outputs.size(); ++i)
        holding.outputs[i] = count(operands.outputs[i], task.outputs[i]);
      if (!differ_in_layout_only) {
        forms[number] = form;
        const GroupCost& cost = prober.cost(forms, whole, holding);
        cycles[form] += cost.cycles(problem_.capacity);
        held += cost.bytes;
      }
      const Bytes least = task.can_be_cut ? smallest_strip_bytes(task, operands) : held;
      cycles[form] +=
          kCyclesPerMissingByte * static_cast<double>(std::max<Bytes>(0, least - problem_.capacity));
      const bool needs_main = !std::ranges::all_of(holding.inputs[0], std::identity()) ||
                              !std::ranges::all_of(holding.outputs, std::identity());
      if (needs_main && target_.main.size == 0) cycles[form] += kCyclesPerMissingByte;
    }
    return cycles;
  }

  static Bytes smallest_strip_bytes(const Task& task, const Form& form) {
    const Box corner{Dims::filled(task.outputs[0].shape.size(), 0),
                     Dims::filled(task.outputs[0].shape.size(), 1)};
    const std::optional<Strip> strip = strip_of(*task.op, task.inputs, corner);
    Bytes bytes =
        stored_bytes(form.outputs[0].layout.value_or(Layout::Flat), task.outputs[0].dtype, corner.extent);
    for (std::size_t i = 0; strip && i < task.inputs.size(); ++i) {
      bytes += stored_bytes(form.inputs[i].layout.value_or(Layout::Flat), task.inputs[i].dtype,
                            strip->inputs[i].extent);
    }
    return bytes;
  }

  double copy_cycles(Bytes bytes) const {
    return static_cast<double>(bytes) / target_.tiles.copy_bytes_per_cycle / target_.tiles.count;
  }

  /// To bring a task's inputs from how their producers leave them to how its form wants them.
  double entry_cycles(int number) const {
    const Task& task = graph_.tasks[number];
    double cycles = 0;
    for (std::size_t input = 0; input < task.inputs.size() && !task.op->is_view(); ++input) {
      const OperandForm& wanted = task.forms[forms_[number]].inputs[input];
      const memory::TensorType& type = task.inputs[input];
      for (const int source : task.sources[input]) {
        const Buffer& buffer = graph_.buffers[source];
        if (wanted.layout && *wanted.layout != layout_of(graph_, forms_, buffer)) {
          const Dims& image = *wanted.layout == Layout::Crouton ? type.shape : buffer.type.shape;
          cycles += 2 * copy_cycles(stored_bytes(Layout::Crouton, type.dtype, image));
        }
        const bool in_main =
            buffer.producer < 0
                ? buffer.has_fixed_place
                : graph_.tasks[buffer.producer].forms[forms_[buffer.producer]].outputs[buffer.output].space ==
                      Space::Main;
        if (in_main != (wanted.space == Space::Main) && target_.main.size > 0)
          cycles += dma_cycles(target_, type.bytes());
      }
    }
    return cycles;
  }

  void start_from(Layout preferred) {
    forms_.assign(graph_.tasks.size(), 0);
    for (std::size_t task = 0; task < forms_.size(); ++task) {
      const std::vector<Form>& forms = graph_.tasks[task].forms;
      const auto found = std::ranges::find_if(forms, [&](const Form& form) {
        return !form.outputs.empty() && form.outputs[0].layout == preferred;
      });
      if (found != forms.end()) forms_[task] = static_cast<int>(found - forms.begin());
    }
  }

  double cycles_around(int task) const {
    double cycles = own_cycles_[task][forms_[task]] + entry_cycles(task);
    for (const int result : graph_.tasks[task].results) {
      for (const int use : graph_.buffers[result].uses) cycles += use > task ? entry_cycles(use) : 0;
    }
    return cycles;
  }

  bool improve() {
    bool changed = false;
    for (int task = 0; task < std::ssize(forms_); ++task) {
      for (int form = 0; form < std::ssize(own_cycles_[task]); ++form) {
        if (form == forms_[task]) continue;
        const double before = cycles_around(task);
        const int current = std::exchange(forms_[task], form);
        if (cycles_around(task) >= before) forms_[task] = current;
        changed = changed || forms_[task] != current;
      }
    }
    return changed;
  }

  const Problem& problem_;
  const TaskGraph& graph_;
  const tiles::Target& target_;
  std::vector<std::vector<double>> own_cycles_;
  std::vector<int> forms_;
};

}  // namespace

std::vector<int> choose_forms(const Problem& problem, Prober& prober) {
  const auto has_choice = [](const Task& task) { return task.forms.size() > 1; };
  if (std::ranges::none_of(problem.graph.tasks, has_choice))
    return std::vector<int>(problem.graph.tasks.size());
  return FormChooser(problem, prober).choose();
}

}  // namespace tilesim::compiler
