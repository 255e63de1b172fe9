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
    for (int chip = 0; chip < plan_.programs(); ++chip) {
      programs.push_back(plan_.programs() < plan_.stages ? assemble_in_step(chip)
                                                         : assemble(first_stage_on(chip)));
      append(programs.back(), updates_of(first_stage_on(chip)));
      for (Node& node : programs.back()) node.origin.stage = chip;
    }
    return programs;
  }

 private:
  int first_stage_on(int chip) const {
    const std::vector<int>& chips = plan_.stage_chips;
    return chips.empty() ? chip : static_cast<int>(std::ranges::find(chips, chip) - chips.begin());
  }

  /// The stages of one chip have one update section.
  Nodes& updates_of(int stage) { return stages_[first_stage_on(plan_.chip_of_stage(stage))][Phase::Update]; }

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
    (place.section == Phase::Update ? updates_of(place.stage) : stages_[place.stage][place.section])
        .push_back(std::move(node));
  }

  /// A micro-batch's tensors pass through every stage on their way. What an update needs goes straight there,
  /// and since all stages keep the graph's order, no two wait for each other.
  void bring(TensorId id, const Place& to) {
    const Place from = made_.at(id);
    if (to.section == Phase::Update) {
      const int chip = plan_.chip_of_stage(to.stage);
      if (chip == plan_.chip_of_stage(from.stage) ||
          !stages_[first_stage_on(chip)].received_for_updates.insert(id).second)
        return;
      const Place sender{from.stage, Phase::Update};
      add_send(updates_of(from.stage), {id}, sender, to.stage, Channel::Updates);
      updates_of(from.stage).push_back(marker(await_sends(Channel::Updates), sender));
      return add_receive(updates_of(to.stage), {id}, to, from.stage, Channel::Updates);
    }
    ensure(from.stage < to.stage ? from.section == Phase::Forward : to.section == Phase::Backward,
           "activations flow to later stages, and gradients to earlier ones");
    for (int stage = from.stage; stage < to.stage; ++stage) stages_[stage].activations.insert(id);
    for (int stage = to.stage; stage < from.stage; ++stage) stages_[stage].gradients.insert(id);
  }

  static Node marker(OpPtr op, const Place& place) {
    return {std::move(op), {}, {}, {-1, place.section, place.stage}};
  }

  void add_send(Nodes& nodes, const std::set<TensorId>& ids, const Place& place, int to,
                Channel channel) const {
    if (ids.empty()) return;
    nodes.push_back(marker(send_to_stage(plan_.chip_of_stage(to), channel), place));
    nodes.back().inputs.assign(ids.begin(), ids.end());
  }

  void add_receive(Nodes& nodes, const std::set<TensorId>& ids, const Place& place, int from,
                   Channel channel) const {
    if (ids.empty()) return;
    const std::vector<TensorId> outputs(ids.begin(), ids.end());
    nodes.push_back(
        marker(receive_from_stage(plan_.chip_of_stage(from), channel, graph_.types(outputs)), place));
    nodes.back().outputs = outputs;
  }

  static void append(Nodes& nodes, const Nodes& more) { nodes.insert(nodes.end(), more.begin(), more.end()); }

  Nodes host_writes(int stage) const {
    const Place place{stage, Phase::Forward};
    Nodes nodes;
    for (const TensorId id : stages_[stage].from_host) {
      nodes.push_back(marker(std::make_shared<kernels::FromHost>(id), place));
      nodes.back().inputs = {id};
    }
    return nodes;
  }

  Nodes forward_section(int stage) {
    const Place place{stage, Phase::Forward};
    Nodes nodes = host_writes(stage);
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
    return nodes;
  }

  /// What another stage sends in one turn waits in a stash for the next. Adds the nodes that receive it to
  /// `arrivals`, and returns those that take it out, under the ids that `renamed` gives.
  Nodes through_inbox(const std::set<TensorId>& ids, const Place& place, int from, Channel kind,
                      Nodes& arrivals, std::map<TensorId, TensorId>& renamed) {
    if (ids.empty()) return {};
    const std::vector<TensorId> sent(ids.begin(), ids.end());
    graph_.origin = {-1, place.section, place.stage};
    const Tensors received = graph_.add(
        receive_from_stage(plan_.chip_of_stage(from), from_stage(kind, from), graph_.types(sent)), {});
    Tensors rings;
    for (const Tensor tensor : received) stash(rings.emplace_back(stash_ring(tensor, 1)), tensor);
    append(arrivals, std::exchange(graph_.nodes(), {}));
    for (std::size_t i = 0; i < sent.size(); ++i)
      renamed[sent[i]] = unstash(rings[i], received[i].shape()).id;
    return std::exchange(graph_.nodes(), {});
  }

  /// In turn t, stage s of S takes micro-batch t - s forward and t - (2 S - 2 - s) backward. All the chip's
  /// stages work, and then all receive, so that none waits for a turn of its own chip that is still to come.
  Nodes assemble_in_step(int chip) {
    const Index turns = plan_.micro_batches;
    Nodes work;
    Nodes arrivals;
    Nodes departures;
    Index last_delay = 0;
    for (int stage = 0; stage < plan_.stages; ++stage) {
      if (plan_.chip_of_stage(stage) != chip) continue;
      std::map<TensorId, TensorId> renamed;
      const auto section = [&](Phase phase, Index delay, int direction, Nodes nodes) {
        const Place place{stage, phase};
        const Channel kind = direction > 0 ? Channel::Activations : Channel::Gradients;
        const auto between = [&](int other) {
          if (other < 0 || other == plan_.stages) return std::set<TensorId>();
          const StageParts& earlier = stages_[std::min(stage, other)];
          return direction > 0 ? earlier.activations : earlier.gradients;
        };
        if (!between(stage - direction).empty())
          arrivals.push_back(marker(kernels::stagger(delay - 1, turns), place));
        append(nodes,
               through_inbox(between(stage - direction), place, stage - direction, kind, arrivals, renamed));
        append(nodes, stages_[stage][phase]);
        if (!between(stage + direction).empty()) {
          add_send(nodes, between(stage + direction), place, stage + direction, from_stage(kind, stage));
          append(departures, {marker(kernels::stagger(delay, turns), place),
                              marker(await_sends(from_stage(kind, stage)), place)});
        }
        for (Node& node : nodes) {
          for (TensorId& input : node.inputs) input = renamed.contains(input) ? renamed[input] : input;
        }
        if (!nodes.empty()) last_delay = std::max(last_delay, delay);
        return nodes;
      };
      const Index delay = 2 * (plan_.stages - 1) - stage;
      Nodes forward = section(Phase::Forward, stage, 1, host_writes(stage));
      Nodes backward = section(Phase::Backward, delay, -1, {});
      if (delay > stage && !backward.empty())
        stash_activations(graph_, forward, backward, backward_delay(plan_, stage) + 1);
      work.push_back(marker(kernels::stagger(stage, turns), {stage, Phase::Forward}));
      append(work, forward);
      if (!backward.empty()) work.push_back(marker(kernels::stagger(delay, turns), {stage, Phase::Backward}));
      append(work, backward);
    }
    Nodes nodes{marker(std::make_shared<kernels::BeginLoop>(turns + last_delay), {})};
    for (const Nodes* part : {&work, &arrivals, &departures}) append(nodes, *part);
    nodes.push_back(marker(std::make_shared<kernels::EndLoop>(), {0, nodes.back().origin.phase}));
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
