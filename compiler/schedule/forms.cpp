#include "compiler/schedule/forms.hpp"

#include <limits>

namespace tilesim::compiler {
namespace {

using memory::Layout;
using memory::Space;

/// Outweighs any cycles, yet still lets the least bad form win where none fits.
constexpr double kCyclesPerMissingByte = 1e9;
constexpr int kMostSweeps = 8;

class FormChooser {
 public:
  FormChooser(Problem& problem, Options& options)
      : problem_(problem), graph_(problem.graph), target_(problem.job.target), forms_(problem.forms) {
    for (int task = 0; task < std::ssize(graph_.tasks); ++task)
      own_cycles_.push_back(price_forms(task, options));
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
  std::vector<double> price_forms(int task, Options& options) {
    const Kind& kind = graph_.kind(task);
    std::vector<double> cycles(kind.forms.size());
    const auto is_free = [](const OperandForm& operand) { return !operand.space; };
    const bool differ_in_layout_only = std::ranges::all_of(kind.forms, [&](const Form& form) {
      return std::ranges::all_of(form.inputs, is_free) && std::ranges::all_of(form.outputs, is_free);
    });
    for (int form = 0; form < std::ssize(cycles) && cycles.size() > 1; ++form) {
      const Form& operands = kind.forms[form];
      Bytes held = 0;
      bool needs_main = false;
      const auto count = [&](const OperandForm& operand, const TensorType& type) {
        const Bytes bytes = stored_bytes(operand.layout.value_or(Layout::Flat), type.dtype, type.shape);
        // Padding takes room, and time whenever the tensor is copied.
        cycles[form] += copy_cycles(bytes - type.bytes());
        held += operand.space == Space::Main ? 0 : ceil_div(bytes, target_.tiles.count);
        needs_main = needs_main || operand.space == Space::Main;
      };
      for (std::size_t i = 0; i < kind.inputs.size(); ++i) count(operands.inputs[i], kind.inputs[i]);
      for (std::size_t i = 0; i < kind.outputs.size(); ++i) count(operands.outputs[i], kind.outputs[i]);
      if (needs_main && target_.main.size == 0) {
        cycles[form] += kCyclesPerMissingByte * static_cast<double>(problem_.capacity());
        continue;
      }
      if (!differ_in_layout_only) {
        forms_[task] = form;
        const GroupCost& cost = options.whole(task, as_wanted(task, operands)).cost;
        cycles[form] += cycles_of(cost, {}, target_);
        held += cost.bytes;
      }
      const Bytes least = kind.space ? smallest_strip_bytes(kind, operands) : held;
      cycles[form] +=
          kCyclesPerMissingByte * static_cast<double>(std::max<Bytes>(0, least - problem_.capacity()));
    }
    return cycles;
  }

  Holding as_wanted(int task, const Form& form) const {
    const Task& own = graph_.tasks[task];
    Holding holding = Holding::on_tiles(problem_, task);
    for (std::size_t input = 0; input < own.sources.size(); ++input) {
      for (const int buffer : own.sources[input]) {
        if (form.inputs[input].space == Space::Main)
          holding.operands[std::ranges::find(own.operands, buffer) - own.operands.begin()] =
              Holding::Place::Main;
      }
    }
    return holding;
  }

  static Bytes smallest_strip_bytes(const Kind& kind, const Form& form) {
    const IterationSpace& space = *kind.space;
    Box corner = Box::whole(space.extents());
    for (int axis = 0; axis < corner.rank(); ++axis)
      corner.extent[axis] = std::min(corner.extent[axis], space.axes[axis].grain);
    Bytes bytes = 0;
    const auto count = [&](const OperandForm& operand, const TensorType& type, const OperandMap& map) {
      bytes += stored_bytes(operand.layout.value_or(Layout::Flat), type.dtype,
                            IterationSpace::box_of(map, type.shape, corner).extent);
    };
    for (std::size_t i = 0; i < kind.inputs.size(); ++i)
      count(form.inputs[i], kind.inputs[i], space.inputs[i]);
    for (std::size_t i = 0; i < kind.outputs.size(); ++i)
      count(form.outputs[i], kind.outputs[i], space.outputs[i]);
    return bytes;
  }

  double copy_cycles(Bytes bytes) const {
    return static_cast<double>(bytes) / target_.tiles.copy_bytes_per_cycle / target_.tiles.count;
  }

  /// To bring a task's inputs from how their producers leave them to how its form wants them.
  double entry_cycles(int number) const {
    const Kind& kind = graph_.kind(number);
    double cycles = 0;
    for (std::size_t input = 0; input < kind.inputs.size() && !kind.op->is_view(); ++input) {
      const OperandForm& wanted = problem_.form(number).inputs[input];
      const TensorType& type = kind.inputs[input];
      for (const int source : graph_.tasks[number].sources[input]) {
        const Buffer& buffer = graph_.buffers[source];
        if (wanted.layout && *wanted.layout != problem_.layout_of(buffer)) {
          const Dims& image = *wanted.layout == Layout::Crouton ? type.shape : buffer.type.shape;
          cycles += 2 * copy_cycles(stored_bytes(Layout::Crouton, type.dtype, image));
        }
        const bool in_main = buffer.producer < 0
                                 ? buffer.has_fixed_place
                                 : problem_.form(buffer.producer).outputs[buffer.output].space == Space::Main;
        if (in_main != (wanted.space == Space::Main) && target_.main.size > 0)
          cycles += dma_cycles(target_, type.bytes());
      }
    }
    return cycles;
  }

  void start_from(Layout preferred) {
    forms_.assign(graph_.tasks.size(), 0);
    for (int task = 0; task < std::ssize(forms_); ++task) {
      const std::vector<Form>& forms = graph_.kind(task).forms;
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
  std::vector<int>& forms_;
  std::vector<std::vector<double>> own_cycles_;
};

}  // namespace

void choose_forms(Problem& problem, Options& options) {
  problem.forms.assign(problem.graph.tasks.size(), 0);
  const auto has_choice = [](const Kind& kind) { return kind.forms.size() > 1; };
  if (std::ranges::any_of(problem.graph.kinds, has_choice))
    problem.forms = FormChooser(problem, options).choose();
}

}  // namespace tilesim::compiler
