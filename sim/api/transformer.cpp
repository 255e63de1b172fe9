// Each computation is a Session of its own. A variable moves between them through the host, when a call
// follows another computation's updates.
#include "base/held_files.hpp"
#include "base/interrupt.hpp"
#include "base/yaml/files.hpp"
#include "frontends/import/reach.hpp"
#include "graph/initial_values.hpp"
#include "sim/api/handles.hpp"
#include "sim/config/architecture.hpp"
#include "sim/runtime/evaluate.hpp"
#include "sim/runtime/saved_weights.hpp"
#include "sim/train/batches.hpp"
#include "traces/writers.hpp"

namespace tilesim::sim {

struct TransformerState {
  using VariableKey = std::pair<const GraphState*, std::string>;
  /// A variable's value; null stands for its initial one.
  using SharedValue = std::shared_ptr<const memory::HostTensor>;

  struct Declared {
    std::shared_ptr<GraphState> graph;
    std::vector<Op> parameters;
    std::vector<std::string> results;  ///< Empty for one that is no tensor.
    std::vector<std::string> resets;   ///< The variables that it initialises.
    std::optional<compiler::Training> training;

    std::unique_ptr<Session> session;  ///< Null if it only initialises.
    std::vector<memory::DType> parameter_types;
    std::map<std::string, graph::TensorInfo> weights;
    std::map<std::string, SharedValue> loaded;  ///< What the session's weights hold.
  };

  TransformerOptions options;
  tiles::Target target;
  std::vector<Declared> computations;
  bool initialized = false;
  std::map<VariableKey, SharedValue> variables;
  Declared* updater = nullptr;  ///< The computation whose weights are newer than `variables`.
};

namespace {

using Declared = TransformerState::Declared;

/// Notes the variables that a NoOp or an assignment initialises. False if the node gives a tensor instead.
bool add_resets(Declared& declared, const std::string& name) {
  const frontends::SourceGraph& source = declared.graph->source;
  const int root = source.get(name).node;
  if (source.nodes()[root].op != "NoOp" && source.nodes()[root].initializes.empty()) return false;
  std::vector<int> nodes = frontends::control_dependencies(source, {root});
  nodes.push_back(root);
  for (const int position : nodes) {
    const frontends::SourceNode& node = source.nodes()[position];
    if (node.changes_state && node.initializes.empty())
      refuse("'{}' runs {}, which is no initialiser; train with SgdOptimizer::minimize()", name,
             node.describe());
    declared.resets.insert(declared.resets.end(), node.initializes.begin(), node.initializes.end());
  }
  return true;
}

void add_result(Declared& declared, const Op& result) {
  const double learning_rate = Handles::learning_rate_of(result);
  if (learning_rate != 0 && declared.training) refuse("a computation can have only one optimiser's updates");
  if (learning_rate != 0)
    declared.training = compiler::Training{.loss = result.name(), .learning_rate = learning_rate};
  declared.results.push_back(learning_rate != 0 || add_resets(declared, result.name()) ? "" : result.name());
}

compiler::Model import_for(const Declared& declared, const TransformerState& state,
                           const std::vector<std::string>& fetches) {
  const GraphState& graph = *declared.graph;
  frontends::LoadOptions options{.target = &state.target,
                                 .evaluate = evaluate_constant,
                                 .settings = state.options.settings,
                                 .shapes = graph.shapes,
                                 .fetches = fetches,
                                 .loss = declared.training ? declared.training->loss : "",
                                 .inference = true,
                                 .values = state.options.values};
  for (const Op& parameter : declared.parameters) {
    options.fetches.push_back(parameter.name());
    // One with a default is an input only if it is given a shape.
    const frontends::SourceNode& node = *graph.source.producer(parameter.name());
    if (!node.inputs.empty() && !options.shapes.contains(node.name))
      options.shapes[node.name] = node.tensor.shape();
  }
  compiler::Model model = frontends::import_model(graph.source, *graph.dialect, options);
  model.name = graph.source.path.empty() ? "graph" : file_stem(graph.source.path);
  model.training = declared.training;
  return model;
}

void compile_computation(Declared& declared, const TransformerState& state) {
  const std::set<std::string> distinct(declared.results.begin(), declared.results.end());
  const std::vector<std::string> fetches(distinct.upper_bound(""), distinct.end());
  if (fetches.empty() && !declared.training) return;
  compiler::Model model = import_for(declared, state, fetches);
  std::set<std::string> given;
  declared.parameter_types.clear();
  for (const Op& parameter : declared.parameters) {
    given.insert(model.graph.get(parameter.name()).info().name);
    // The session narrows floats itself, and refuses those out of range.
    const memory::DType dtype = model.graph.get(parameter.name()).dtype();
    declared.parameter_types.push_back(is_float(dtype) ? memory::DType::Float32 : dtype);
  }
  for (const std::string& output : model.outputs) {
    for (const std::string& input : inputs_behind(model.graph.get(output))) {
      if (!given.contains(input) && state.options.values)
        refuse("'{}' needs the placeholder '{}', which is not among its computation's parameters", output,
               input);
    }
  }
  for (graph::TensorId id = 0; id < model.graph.tensor_count(); ++id) {
    if (model.graph.info(id).role == graph::Role::Weight)
      declared.weights[model.graph.info(id).name] = model.graph.info(id);
  }
  declared.session =
      std::make_unique<Session>(std::move(model), state.target, compiler::Request{.fetches = fetches},
                                SessionOptions{.values = state.options.values, .seed = state.options.seed});
}

void collect_updates(TransformerState& state) {
  Declared* updater = std::exchange(state.updater, nullptr);
  if (updater == nullptr) return;
  for (const auto& [name, info] : updater->weights) {
    state.variables[{updater->graph.get(), name}] = updater->loaded[name] =
        std::make_shared<memory::HostTensor>(updater->session->read_weight(name));
  }
}

memory::HostTensor current_value(TransformerState& state, const Declared& declared, const std::string& name) {
  const TransformerState::SharedValue& value = state.variables[{declared.graph.get(), name}];
  return value ? *value : graph::initial_value(declared.weights.at(name), state.options.seed);
}

/// The arguments, and the variables that have changed since this computation last ran.
NamedTensors feeds_for(TransformerState& state, Declared& declared, const std::vector<Array>& arguments) {
  NamedTensors feeds;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& name = declared.parameters[at].name();
    feeds[name] = at_place("the argument for '" + name + "'",
                           [&] { return from_array(arguments[at], declared.parameter_types[at]); });
  }
  for (const auto& [name, info] : declared.weights) {
    if (declared.loaded[name] != state.variables[{declared.graph.get(), name}])
      feeds[name] = current_value(state, declared, name);
  }
  return feeds;
}

}  // namespace
}  // namespace tilesim::sim

namespace tilesim {

using sim::Handles;

Transformer::Transformer(const TransformerOptions& options) {
  check_sections(options.settings);
  const HeldFiles held(options.files);
  state_ = std::make_shared<sim::TransformerState>(
      sim::TransformerState{options, sim::load_target(options.arch, options.settings)});
}

Computation Transformer::computation(const std::vector<Op>& results, const std::vector<Op>& parameters) {
  if (state_->initialized) refuse("a computation cannot be declared after initialize()");
  if (results.empty()) refuse("a computation needs a result");
  sim::Declared declared{Handles::state_of(results.front()), parameters};
  for (const std::vector<Op>* ops : {&results, &parameters}) {
    for (const Op& op : *ops) {
      if (Handles::state_of(op) != declared.graph)
        refuse("'{}' and '{}' are of different graphs", op.name(), results.front().name());
    }
  }
  for (const Op& parameter : parameters) {
    if (declared.graph->source.producer(parameter.name())->kind != frontends::SourceNode::Kind::Input)
      refuse("the parameter '{}' is no placeholder", parameter.name());
  }
  for (const Op& result : results) sim::add_result(declared, result);
  state_->computations.push_back(std::move(declared));
  return Handles::computation(state_, state_->computations.size() - 1);
}

void Transformer::initialize(const std::stop_token& stop) {
  if (state_->initialized) refuse("initialize() was called already");
  const Interruptible interruptible(stop);
  for (sim::Declared& declared : state_->computations) sim::compile_computation(declared, *state_);
  state_->initialized = true;
}

void Transformer::save_weights(const std::string& folder) const {
  if (!state_->initialized || !state_->options.values)
    refuse("weights can be saved only after initialize(), and with values");
  sim::collect_updates(*state_);
  sim::NamedTensors weights;
  for (const sim::Declared& declared : state_->computations) {
    for (const auto& entry : declared.weights)
      weights[entry.first] = sim::current_value(*state_, declared, entry.first);
  }
  traces::OutputFolder files(folder);
  sim::save_weights(weights, files);
  files.commit();
}

Results Computation::call(const std::vector<Array>& arguments) const {
  sim::TransformerState& state = *transformer_;
  sim::Declared& declared = state.computations[position_];
  if (!state.initialized) refuse("call initialize() before a computation");
  if (arguments.size() != declared.parameters.size() && (state.options.values || !arguments.empty()))
    refuse("the computation has {} parameters, and got {} arguments", declared.parameters.size(),
           arguments.size());
  if (state.updater != &declared || !declared.resets.empty()) sim::collect_updates(state);
  for (const std::string& name : declared.resets) state.variables[{declared.graph.get(), name}] = nullptr;

  std::vector<Array> values(declared.results.size());
  if (!declared.session)
    return {values,
            Handles::report(std::make_shared<traces::Report>(traces::Report{.arch = state.target.name}))};
  const sim::StepResult step = declared.session->step(sim::feeds_for(state, declared, arguments));
  auto report = std::make_shared<traces::Report>(declared.session->report());
  report->settings = state.options.settings;
  if (state.options.values) {
    if (!report->memory.fits) throw FitError(traces::overflow_text(*report));
    for (const auto& entry : declared.weights)
      declared.loaded[entry.first] = state.variables[{declared.graph.get(), entry.first}];
    if (declared.training) state.updater = &declared;
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (!declared.results[at].empty()) values[at] = sim::to_array(step.values.at(declared.results[at]));
    }
  }
  return {std::move(values), Handles::report(std::move(report))};
}

}  // namespace tilesim
