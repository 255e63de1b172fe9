#include <set>

#include "compiler/passes/parallel/parallel.hpp"
#include "compiler/passes/parallel/stash.hpp"
#include "kernels/collectives/pipeline_ops.hpp"
#include "kernels/host/host_ops.hpp"
#include "kernels/host/loop_ops.hpp"

namespace tilesim::compiler {
namespace {

using kernels::Channel;
using traces::Phase;
using Nodes = std::vector<Node>;

/// The forward and backward sections run for each micro-batch, and the update section once.
struct Place {
  int stage = 0;
  Phase section = Phase::Forward;
};

struct StageParts {
  std::array<Nodes, traces::kPhaseNames.size()> sections;
  std::set<TensorId> from_host;
  std::set<TensorId> activations;  ///< That go on to the next stage.
  std::set<TensorId> gradients;    ///< That come back from it.
  std::set<TensorId> received_for_updates;

  Nodes& operator[](Phase section) { return sections[static_cast<std::size_t>(section)]; }
};

class Splitter {
 public:
  explicit Splitter(Model& model) : graph_(model.graph), plan_(model.plan), stages_(plan_.stages) {}

  std::vector<Nodes> split() {
    for (const Node& node : std::exchange(graph_.nodes(), {})) {
      const bool made_per_stage = dynamic_cast<const kernels::FromHost*>(node.op.get()) != nullptr ||
                                  dynamic_cast<const kernels::LoopMarker*>(node.op.get()) != nullptr;
      if (!made_per_stage) add(node);
    }
    std::vector<Nodes> programs;
    for (int stage = 0; stage < plan_.stages; ++stage) programs.push_back(assemble(stage));
    return programs;
  }

 private:
  Place place_of(const Node& node) const {
    Place place{node.origin.stage, node.origin.phase};
    if (dynamic_cast<const kernels::ToHost*>(node.op.get()) != nullptr) {
      const TensorId id = node.inputs[0];
      if (made_.contains(id)) return made_.at(id);
      return {holders_.contains(id) ? holders_.at(id) : 0,
              graph_.info(id).role == Role::Weight ? Phase::Update : Phase::Forward};
    }
    for (const TensorId input : node.inputs) {
      if (made_.contains(input)) place.section = std::max(place.section, made_.at(input).section);
    }
    return place;
  }

  void add(Node node) {
    const Place place = place_of(node);
    node.origin = {node.origin.layer, place.section, place.stage};
    for (const TensorId input : node.inputs) {
      if (graph_.info(input).role == Role::Input) stages_[place.stage].from_host.insert(input);
      if (graph_.info(input).role == Role::Weight) holders_[input] = place.stage;
      if (made_.contains(input) && made_.at(input).stage != place.stage) bring(input, place);
    }
    for (const TensorId output : node.outputs) made_[output] = place;
    stages_[place.stage][place.section].push_back(std::move(node));
  }

  /// A micro-batch's tensors pass through every stage on their way. What an update needs goes straight there,
  /// and since all stages keep the graph's order, no two wait for each other.
  void bring(TensorId id, const Place& to) {
    const Place from = made_.at(id);
    if (to.section == Phase::Update) {
      if (!stages_[to.stage].received_for_updates.insert(id).second) return;
      add_send(stages_[from.stage][Phase::Update], {id}, {from.stage, Phase::Update}, to.stage,
               Channel::Updates);
      stages_[from.stage][Phase::Update].push_back(
          marker(await_sends(Channel::Updates), {from.stage, Phase::Update}));
      return add_receive(stages_[to.stage][Phase::Update], {id}, to, from.stage, Channel::Updates);
    }
    ensure(from.stage < to.stage ? from.section == Phase::Forward : to.section == Phase::Backward,
           "activations flow to later stages, and gradients to earlier ones");
    for (int stage = from.stage; stage < to.stage; ++stage) stages_[stage].activations.insert(id);
    for (int stage = to.stage; stage < from.stage; ++stage) stages_[stage].gradients.insert(id);
  }

  static Node marker(OpPtr op, const Place& place) {
    return {std::move(op), {}, {}, {-1, place.section, place.stage}};
  }

  static void add_send(Nodes& nodes, const std::set<TensorId>& ids, const Place& place, int to,
                       Channel channel) {
    if (ids.empty()) return;
    nodes.push_back(marker(send_to_stage(to, channel), place));
    nodes.back().inputs.assign(ids.begin(), ids.end());
  }

  void add_receive(Nodes& nodes, const std::set<TensorId>& ids, const Place& place, int from,
                   Channel channel) const {
    if (ids.empty()) return;
    const std::vector<TensorId> outputs(ids.begin(), ids.end());
    nodes.push_back(marker(receive_from_stage(from, channel, graph_.types(outputs)), place));
    nodes.back().outputs = outputs;
  }

  static void append(Nodes& nodes, const Nodes& more) { nodes.insert(nodes.end(), more.begin(), more.end()); }

  Nodes forward_section(int stage) {
    const Place place{stage, Phase::Forward};
    Nodes nodes;
    for (const TensorId id : stages_[stage].from_host) {
      nodes.push_back(marker(std::make_shared<kernels::FromHost>(id), place));
      nodes.back().inputs = {id};
    }
    if (stage > 0) add_receive(nodes, stages_[stage - 1].activations, place, stage - 1, Channel::Activations);
    append(nodes, stages_[stage][Phase::Forward]);
    add_send(nodes, stages_[stage].activations, place, stage + 1, Channel::Activations);
    return nodes;
  }

  Nodes backward_section(int stage) {
    const Place place{stage, Phase::Backward};
    Nodes nodes;
    add_receive(nodes, stages_[stage].gradients, place, stage + 1, Channel::Gradients);
    append(nodes, stages_[stage][Phase::Backward]);
    if (stage == 0 || stages_[stage - 1].gradients.empty()) return nodes;
    add_send(nodes, stages_[stage - 1].gradients, place, stage - 1, Channel::Gradients);
    nodes.push_back(marker(await_sends(Channel::Gradients), place));
    return nodes;
  }

  Nodes assemble(int stage) {
    Nodes forward = forward_section(stage);
    Nodes backward = backward_section(stage);
    const Index turns = plan_.micro_batches;
    const Index delay = backward.empty() ? 0 : backward_delay(plan_, stage);
    if (delay > 0) stash_activations(graph_, forward, backward, delay + 1);
    const Place first{stage, Phase::Forward};
    const Place last{stage, backward.empty() ? Phase::Forward : Phase::Backward};
    Nodes nodes{marker(std::make_shared<kernels::BeginLoop>(turns + delay), first),
                marker(kernels::stagger(0, turns), first)};
    append(nodes, forward);
    nodes.push_back(marker(kernels::stagger(delay, turns), last));
    append(nodes, backward);
    // The next stage takes the activations only once it has sent the gradients that this turn waits for.
    nodes.push_back(marker(kernels::stagger(0, turns), last));
    nodes.push_back(marker(await_sends(Channel::Activations), last));
    nodes.push_back(marker(std::make_shared<kernels::EndLoop>(), last));
    append(nodes, stages_[stage][Phase::Update]);
    return nodes;
  }

  Graph& graph_;
  const PlanOptions& plan_;
  std::vector<StageParts> stages_;
  std::map<TensorId, Place> made_;
  std::map<TensorId, int> holders_;  ///< For each weight, a stage that has it.
};

}  // namespace

std::vector<Nodes> split_pipeline(Model& model) {
  if (model.plan.stages == 1) return {std::exchange(model.graph.nodes(), {})};
  return Splitter(model).split();
}

}  // namespace tilesim::compiler
