// Where a pipeline's stages begin: at the user's layers, or where the slowest stage is fastest and all fit.
#include <limits>

#include "base/suggest.hpp"
#include "compiler/passes/parallel/parallel.hpp"
#include "compiler/schedule/placement.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {
namespace {

// These only rank the cuts. The stages' cycles and bytes come from their programs.
constexpr double kShareOfPeak = 0.5;      // Assumed: what a product reaches.
constexpr double kCyclesPerNode = 1000;   // Assumed: an exchange and a compute set, however small.
constexpr double kShareForTensors = 0.6;  // Assumed: the rest of a TCM holds code and temporaries.
/// The search takes time in the square of this.
constexpr std::size_t kMostCutsTried = 512;

/// A place between two nodes, with totals over the nodes before it.
struct Cut {
  int node = 0;
  double cycles = 0;
  double resident_bytes = 0;  ///< Weights, their gradients and the optimiser's state.
  double kept_bytes = 0;      ///< For the backward pass of one micro-batch.
  double crossing_bytes = 0;
};

double bytes_of_tensors(const Graph& graph, const std::vector<TensorId>& ids) {
  double bytes = 0;
  for (const TensorId id : ids) bytes += static_cast<double>(graph.info(id).type.bytes());
  return bytes;
}

double resident_bytes_of(const Model& model, const memory::TensorType& weight, bool trains) {
  const auto bytes = static_cast<double>(weight.bytes());
  if (!model.training) return trains ? 2 * bytes : bytes;
  const int moments = model.training->optimizer == Optimizer::Adam       ? 2
                      : model.training->optimizer == Optimizer::Momentum ? 1
                                                                         : 0;
  const auto state =
      static_cast<double>(moments * bytes_of(model.training->state_dtype, weight.shape.product()));
  return 2 * bytes + state / (shards_optimizer(model) ? model.plan.replicas : 1);
}

double cycles_of(const Graph& graph, const Node& node, const tiles::Target& target) {
  const memory::DType dtype =
      node.outputs.empty() ? memory::DType::Float32 : graph.info(node.outputs[0]).type.dtype;
  const auto flops = static_cast<double>(node.op->flops(graph.types(node.inputs), graph.types(node.outputs)));
  const double moved = 2 * bytes_of_tensors(graph, node.outputs) / target.tiles.copy_bytes_per_cycle;
  const auto turns = static_cast<double>(node.op->turns(graph.types(node.inputs)));
  return turns * kCyclesPerNode +
         (flops / (2 * kShareOfPeak * peak_macs_per_cycle(target.tiles, dtype, dtype)) + moved) /
             target.tiles.count;
}

/// For each tensor, whether it depends on weights and constants alone, and so never crosses a cut.
std::vector<bool> find_fixed(const Graph& graph) {
  std::vector<bool> fixed;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) fixed.push_back(graph.info(id).role != Role::Input);
  for (const Node& node : graph.nodes()) {
    for (const TensorId output : node.outputs)
      fixed[output] = std::ranges::all_of(node.inputs, [&](TensorId id) { return fixed[id]; });
  }
  return fixed;
}

/// The start, every place between two layers, and the end.
std::vector<Cut> find_cuts(const Model& model, const tiles::Target& target, bool trains) {
  const Graph& graph = model.graph;
  const std::vector<Node>& nodes = graph.nodes();
  const std::vector<bool> fixed = find_fixed(graph);
  std::map<TensorId, int> last_reader;
  for (int at = 0; at < std::ssize(nodes); ++at) {
    for (const TensorId input : nodes[at].inputs) last_reader[input] = at;
  }
  const auto block_of = [&](int at) {
    return nodes[at].origin.layer < 0 ? -1 : graph.layers()[nodes[at].origin.layer].block;
  };
  std::vector<double> ending(nodes.size());
  std::vector<Cut> cuts;
  Cut sum;
  for (; sum.node < std::ssize(nodes); ++sum.node) {
    const Node& node = nodes[sum.node];
    if (sum.node == 0 || node.origin.layer != nodes[sum.node - 1].origin.layer) cuts.push_back(sum);
    if (trains && model.plan.recompute && sum.node > 0 && block_of(sum.node) != block_of(sum.node - 1))
      sum.kept_bytes += sum.crossing_bytes;
    sum.crossing_bytes -= ending[sum.node];
    for (const TensorId output : node.outputs) {
      if (fixed[output] || !last_reader.contains(output)) continue;
      sum.crossing_bytes += bytes_of_tensors(graph, {output});
      ending[last_reader[output]] += bytes_of_tensors(graph, {output});
    }
    if (node.op->is_view()) continue;
    sum.cycles += cycles_of(graph, node, target);
    if (trains && !model.plan.recompute) sum.kept_bytes += bytes_of_tensors(graph, node.outputs);
    for (const TensorId input : node.inputs) {
      if (fixed[input]) sum.resident_bytes += resident_bytes_of(model, graph.info(input).type, trains);
    }
  }
  cuts.push_back(sum);
  return cuts;
}

/// Keeps the ends, and the narrowest of each run of cuts.
std::vector<Cut> thin_out(const std::vector<Cut>& cuts, std::size_t most) {
  const Index run = std::max<Index>(1, std::ssize(cuts) / static_cast<Index>(most));
  std::vector<Cut> kept{cuts.front()};
  for (Index first = 1; first + 1 < std::ssize(cuts); first += run) {
    const auto last = cuts.begin() + std::min(first + run, std::ssize(cuts) - 1);
    kept.push_back(*std::ranges::min_element(cuts.begin() + first, last, {}, &Cut::crossing_bytes));
  }
  kept.push_back(cuts.back());
  return kept;
}

/// The first node of each stage but the first.
std::vector<int> choose_starts(const Model& model, const tiles::Target& target, bool trains) {
  const int stages = model.plan.stages;
  const std::vector<Cut> cuts =
      thin_out(find_cuts(model, target, trains), std::max<std::size_t>(kMostCutsTried, stages + 2));
  if (std::ssize(cuts) <= stages)
    refuse("plan.stages is {}, and the model has only {} layers to run", stages, cuts.size() - 1);
  const double room = placement_of(model.plan, target) == Placement::Tcm
                          ? kShareForTensors * static_cast<double>(target.tcm.size) * target.tiles.count
                          : static_cast<double>(target.main.size);
  const double link_cycles_per_byte = target.clock / target.links.wire.bandwidth;

  // Of the worst stage so far: how far it overflows, and then how long it takes.
  using Cost = std::pair<double, double>;
  constexpr double kNever = std::numeric_limits<double>::infinity();
  std::vector<Cost> best(cuts.size(), {kNever, kNever});
  best[0] = {0, 0};
  std::vector<std::vector<int>> previous(stages, std::vector<int>(cuts.size()));
  for (int stage = 0; stage < stages; ++stage) {
    const auto in_flight = static_cast<double>(backward_delay(model.plan, stage) + 1);
    for (int end = static_cast<int>(cuts.size()) - 1; end >= 0; --end) {
      best[end] = {kNever, kNever};
      for (int begin = stage; begin < end; ++begin) {
        const Cut& from = cuts[begin];
        const Cut& to = cuts[end];
        const double bytes =
            to.resident_bytes - from.resident_bytes + in_flight * (to.kept_bytes - from.kept_bytes);
        const double cycles =
            to.cycles - from.cycles + (from.crossing_bytes + to.crossing_bytes) * link_cycles_per_byte;
        const Cost cost(std::max(best[begin].first, bytes - room), std::max(best[begin].second, cycles));
        if (cost >= best[end]) continue;
        best[end] = cost;
        previous[stage][end] = begin;
      }
    }
  }
  std::vector<int> starts(stages - 1);
  for (int stage = stages - 1, end = static_cast<int>(cuts.size()) - 1; stage > 0; --stage) {
    end = previous[stage][end];
    starts[stage - 1] = cuts[end].node;
  }
  return starts;
}

std::vector<int> named_starts(const Model& model) {
  std::map<std::string, int> first_nodes;
  std::vector<std::string> names;
  for (int at = 0; at < std::ssize(model.graph.nodes()); ++at) {
    const int layer = model.graph.nodes()[at].origin.layer;
    if (layer >= 0 && first_nodes.emplace(model.graph.layers()[layer].name, at).second)
      names.push_back(model.graph.layers()[layer].name);
  }
  std::vector<int> starts;
  for (const std::string& name : model.plan.stage_starts) {
    if (!first_nodes.contains(name))
      refuse("plan.stage_starts: no layer '{}' runs; {}", name, suggest(name, names));
    if (first_nodes[name] <= (starts.empty() ? 0 : starts.back())) {
      refuse(
          "plan.stage_starts: starting at '{}' leaves stage {} empty; name the first layer of each later "
          "stage, in order",
          name, starts.size());
    }
    starts.push_back(first_nodes[name]);
  }
  return starts;
}

}  // namespace

void cut_stages(Model& model, const tiles::Target& target, bool trains) {
  if (model.plan.stages == 1) return;
  const std::vector<int> starts =
      model.plan.stage_starts.empty() ? choose_starts(model, target, trains) : named_starts(model);
  std::vector<Node>& nodes = model.graph.nodes();
  for (int at = 0; at < std::ssize(nodes); ++at)
    nodes[at].origin.stage = static_cast<int>(std::ranges::upper_bound(starts, at) - starts.begin());
  std::string note = "the later stages start at";
  for (const int start : starts) {
    const int layer = nodes[start].origin.layer;
    note += fmt::format("{} {}", start == starts.front() ? "" : ",",
                        layer < 0 ? nodes[start].op->name() : model.graph.layers()[layer].name);
  }
  if (model.plan.stage_starts.empty()) model.notes.push_back(note + "; plan.stage_starts chooses others");
}

}  // namespace tilesim::compiler
