#include "sim/runtime/session.hpp"

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "graph/initial_values.hpp"
#include "kernels/experts/experts.hpp"
#include "sim/findings/limits.hpp"
#include "sim/runtime/divided.hpp"
#include "sim/runtime/host_data.hpp"
#include "sim/runtime/machine.hpp"
#include "sim/runtime/precomputed.hpp"
#include "sim/runtime/replica_axis.hpp"
#include "sim/runtime/reporter.hpp"
#include "sim/runtime/rows.hpp"

namespace tilesim::sim {
namespace {

/// Refuses values that cannot be computed, before any memory is taken for them.
void check_values_possible(const compiler::Executable& executable) {
  Bytes needed = 0;
  for (const compiler::Stage& stage : executable.stages) {
    needed += stage.loaded.allocation.peak_main_bytes + stage.loaded.allocation.peak_shared_bytes;
    for (const traces::TileReport& tile : stage.loaded.allocation.tiles) needed += tile.peak_bytes;
  }
  needed *= executable.model.plan.copies();
  // Half is left for the host's copies of weights, and for the codelets' float32 scratch.
  const Bytes available = usable_host_memory() / 2;
  if (needed > available) {
    refuse("values need {} of the host's memory, and it can spare {}; run the model without values",
           format_bytes(needed), format_bytes(available));
  }
}

}  // namespace

struct Session::Parts {
  Parts(compiler::Executable compiled, const SessionOptions& session_options)
      : executable(std::move(compiled)),
        options(session_options),
        reporter(executable, options),
        host(executable, options.seed) {
    options.values = options.values && executable.fits();
    if (options.values) check_values_possible(executable);
    machine.emplace(executable, options, reporter, options.values ? &host : nullptr);
  }

  int replicas() const { return executable.model.plan.replicas; }
  int stages() const { return static_cast<int>(executable.stages.size()); }

  memory::HostTensor first_value(graph::TensorId id) const {
    const graph::TensorInfo& weight = executable.model.graph.info(id);
    if (!host.is_per_replica(id)) return graph::initial_value(weight, options.seed);
    std::vector<memory::HostTensor> values;
    for (int replica = 0; replica < replicas(); ++replica)
      values.push_back(graph::initial_value(weight, seed_of_replica(options.seed, replica)));
    return stack_replicas(values);
  }

  /// To every chip that holds it. Returns whether any does.
  bool write_weight(graph::TensorId id, const memory::HostTensor& value) {
    bool held = false;
    const graph::PlanOptions& plan = executable.model.plan;
    const graph::TensorInfo& weight = executable.model.graph.info(id);
    for (int stage = 0; stage < stages(); ++stage) {
      const auto& residents = executable.stages[stage].residents;
      if (!residents.contains(id)) continue;
      for (int copy = 0; copy < plan.copies(); ++copy) {
        const memory::HostTensor own =
            host.is_per_replica(id) ? take_replica(value, copy / plan.shards()) : value;
        const Index rows = weight.sets == 1 ? 0 : weight.whole_shape()[0];
        memory::HostTensor sets;
        // A first value has the rows of one set, and take_rows() repeats them.
        for (Index set = 0; set < weight.sets; ++set) {
          add_micro_batch(sets,
                          part_for(rows == 0 ? own : take_rows(own, set * rows, rows), weight.divided,
                                   weight.type.shape, copy),
                          set);
        }
        machine->write(stage, copy, residents.at(id), sets);
      }
      held = true;
    }
    return held;
  }

  /// Writes the fed weights and, the first time, all others.
  void load_weights(std::map<graph::TensorId, memory::HostTensor> fed) {
    precomputed.add_to(fed);
    if (!std::exchange(weights_loaded, true)) {
      for (const compiler::Stage& stage : executable.stages) {
        for (const auto& resident : stage.residents) {
          if (!fed.contains(resident.first)) write_weight(resident.first, first_value(resident.first));
        }
      }
    }
    for (auto& [id, value] : fed) {
      if (!write_weight(id, value)) off_device[id] = std::move(value);
    }
  }

  compiler::Executable executable;
  SessionOptions options;
  Reporter reporter;
  HostData host;
  std::optional<Machine> machine;
  PrecomputedWeights precomputed{executable, options.seed};
  bool weights_loaded = false;
  std::map<graph::TensorId, memory::HostTensor> off_device;  ///< Fed weights that the program does not use.
  /// Gives the time where values need another machine: room for any routing of experts, or a process for
  /// every chip.
  std::unique_ptr<Session> timing;
};

Session::Session(compiler::Model model, const tiles::Target& target, const compiler::Request& request,
                 const SessionOptions& options) {
  compiler::Request own = request;
  std::unique_ptr<Session> timing;
  const graph::PlanOptions& plan = model.plan;
  const double copies = static_cast<double>(plan.replicas) * plan.tensor_parallel * plan.context_parallel *
                        plan.expert_parallel;
  if (options.values && (kernels::divisible_experts(model.graph) > 0 || copies >= options.share_from)) {
    SessionOptions without_values = options;
    without_values.values = false;
    timing = std::make_unique<Session>(model, target, request, without_values);
    if (!timing->report().memory.fits) {
      parts_ = std::move(timing->parts_);
      return;
    }
    own.any_routing = true;
  }
  SessionOptions own_options = options;
  if (timing) own_options.vcd_path.clear();
  parts_ =
      std::make_unique<Parts>(compiler::compile(std::move(model), target, own, options.values), own_options);
  if (timing && !parts_->executable.fits())
    refuse(
        "values need room for every token at every expert, which does not fit; use fewer tokens, or no "
        "values");
  parts_->timing = std::move(timing);
}

Session::Session(compiler::Executable executable, const SessionOptions& options)
    : parts_(std::make_unique<Parts>(std::move(executable), options)) {}

Session::~Session() = default;

StepResult Session::step(const NamedTensors& feeds) {
  auto fed_weights = parts_->host.accept(feeds);
  if (parts_->options.values) parts_->load_weights(std::move(fed_weights));
  parts_->reporter.begin_run();
  parts_->machine->run();
  parts_->machine->measure(parts_->reporter.report());
  parts_->reporter.end_run();
  if (parts_->timing) parts_->timing->step();
  Parts& timed = parts_->timing ? *parts_->timing->parts_ : *parts_;

  std::vector<std::string>& notes = timed.reporter.report().notes;
  for (const std::string& input : parts_->host.drawn_inputs()) {
    const std::string note =
        fmt::format("the input '{}' was not fed, so it was drawn from seed {}", input, parts_->options.seed);
    if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  }
  timed.reporter.report().findings = conclude(timed.executable, report());
  return parts_->host.take_result();
}

const traces::Report& Session::report() const {
  return parts_->timing ? parts_->timing->report() : parts_->reporter.report();
}

std::vector<std::string> Session::weight_names() const {
  const graph::Graph& graph = parts_->executable.model.graph;
  std::vector<std::string> names;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (parts_->executable.rewritten.precomputed.weights.contains(id)) continue;
    if (graph.info(id).role == graph::Role::Weight) names.push_back(graph.info(id).name);
  }
  return names;
}

memory::HostTensor Session::read_weight(const std::string& name) {
  ensure(parts_->options.values, "weights are read only with values on");
  const graph::Tensor weight = parts_->executable.model.graph.get(name);
  parts_->load_weights({});
  for (int stage = 0; stage < parts_->stages(); ++stage) {
    const auto& residents = parts_->executable.stages[stage].residents;
    if (!residents.contains(weight.id)) continue;
    const graph::Divided& divided = weight.info().divided;
    const bool differ = parts_->host.is_per_replica(weight.id) || !divided.divisions.empty();
    std::vector<memory::HostTensor> values(differ ? parts_->executable.model.plan.copies() : 1);
    for (int copy = 0; copy < std::ssize(values); ++copy) {
      values[copy] = parts_->machine->read(stage, copy, residents.at(weight.id));
      values[copy].shape = weight.shape();
    }
    return stack_replicas(parts_->host.join(weight.id, divided, values));
  }
  const auto fed = parts_->off_device.find(weight.id);
  return fed != parts_->off_device.end() ? fed->second : parts_->first_value(weight.id);
}

}  // namespace tilesim::sim
