// Where a pipeline's stages begin: at the user's layers, or where the slowest stage is fastest and all fit.
#include <limits>
#include <set>

#include "base/suggest.hpp"
#include "compiler/passes/parallel/parallel.hpp"
#include "compiler/schedule/placement.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {
namespace {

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
std::vector<Cut> find_cuts(const Model& model, std::map<int, double> layer_cycles, bool trains) {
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
    sum.cycles += node.origin.layer < 0 ? 0 : std::exchange(layer_cycles[node.origin.layer], 0);
    if (node.op->is_view()) continue;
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

/// What each layer takes in one step of the whole model, on a chip with the memory of all the pipeline's.
std::map<int, double> time_layers(Executable whole, const FinishStep& finish) {
  PlanOptions& plan = whole.model.plan;
  const int chips = plan.programs();
  (placement_of(plan, whole.target) == Placement::Tcm ? whole.target.tcm.size : whole.target.main.size) *=
      chips;
  plan.stages = 1;
  plan.stage_chips.clear();
  return finish(std::move(whole)).stages.front().layer_cycles;
}

/// Finds the cuts whose slowest stage is fastest, among those that leave each stage within its room.
class Cutter {
 public:
  Cutter(const Executable& forward, bool trains, const FinishStep& finish) : plan_(forward.model.plan) {
    const std::size_t most = std::max<std::size_t>(kMostCutsTried, plan_.stages + 2);
    const Index layers = std::ssize(find_cuts(forward.model, {}, trains)) - 1;
    if (layers < plan_.stages)
      refuse("plan.stages is {}, and the model has only {} layers to run", plan_.stages, layers);
    cuts_ = thin_out(find_cuts(forward.model, time_layers(forward, finish), trains), most);
    cycles_per_crossing_byte_ = (trains ? 2 : 1) * static_cast<double>(plan_.micro_batches) *
                                forward.target.clock / forward.target.links.wire.bandwidth / plan_.shards();
    if (plan_.programs() == 1) cycles_per_crossing_byte_ = 0;
  }

  /// The first node of each stage but the first.
  std::vector<int> choose() {
    // Of the worst stage so far: how far it overflows, and then how long it takes. The sum of squares then
    // evens out the others.
    using Cost = std::array<double, 3>;
    const Cost never{kNever, kNever, kNever};
    std::vector<Cost> best(cuts_.size(), never);
    best[0] = {};
    std::vector<std::vector<int>> previous(plan_.stages, std::vector<int>(cuts_.size()));
    for (int stage = 0; stage < plan_.stages; ++stage) {
      const auto sharing = static_cast<double>(
          plan_.stage_chips.empty() ? 1 : std::ranges::count(plan_.stage_chips, plan_.stage_chips[stage]));
      for (int end = static_cast<int>(cuts_.size()) - 1; end >= 0; --end) {
        best[end] = never;
        for (int begin = stage; begin < end; ++begin) {
          const Cut& from = cuts_[begin];
          const Cut& to = cuts_[end];
          const double cycles =
              sharing * (to.cycles - from.cycles + from.crossing_bytes * cycles_per_crossing_byte_);
          const Cost cost{std::max(best[begin][0], bytes_between(stage, from, to) / rooms_[stage] - 1),
                          std::max(best[begin][1], cycles), best[begin][2] + cycles * cycles};
          if (cost >= best[end]) continue;
          best[end] = cost;
          previous[stage][end] = begin;
        }
      }
    }
    std::vector<int> starts(plan_.stages - 1);
    for (int stage = plan_.stages - 1, end = static_cast<int>(cuts_.size()) - 1; stage >= 0; --stage) {
      const int begin = previous[stage][end];
      bytes_[stage] = bytes_between(stage, cuts_[begin], cuts_[end]);
      if (stage > 0) starts[stage - 1] = cuts_[begin].node;
      end = begin;
    }
    return starts;
  }

  /// The last cuts filled that stage's memory so many times over, which tells what its estimate may come to.
  void learn(int stage, double fullness) {
    constexpr double kMargin = 0.97;
    if (fullness > 1) rooms_[stage] = std::max(1.0, kMargin * bytes_[stage] / fullness);
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  double bytes_between(int stage, const Cut& from, const Cut& to) const {
    const auto in_flight = static_cast<double>(backward_delay(plan_, stage) + 1);
    return to.resident_bytes - from.resident_bytes + in_flight * (to.kept_bytes - from.kept_bytes);
  }

  const PlanOptions& plan_;
  std::vector<Cut> cuts_;
  double cycles_per_crossing_byte_ = 0;
  std::vector<double> rooms_ = std::vector<double>(plan_.stages, kNever);
  std::vector<double> bytes_ = std::vector<double>(plan_.stages);
};

double fullness_of(const Stage& stage, const tiles::Target& target) {
  const tiles::Allocation& allocation = stage.loaded.allocation;
  return std::max(static_cast<double>(allocation.peak_tile_bytes()) / static_cast<double>(target.tcm.size),
                  static_cast<double>(allocation.peak_main_bytes) /
                      static_cast<double>(std::max<Bytes>(1, target.main.size)));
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

Executable cut_at(Executable forward, const std::vector<int>& starts) {
  Model& model = forward.model;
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
  return forward;
}

}  // namespace

Executable cut_stages(Executable forward, bool trains, const FinishStep& finish) {
  constexpr int kMostAttempts = 5;
  // Beyond this, other cuts will not help.
  constexpr double kHopeless = 1.5;
  const PlanOptions& plan = forward.model.plan;
  if (plan.stages == 1) return finish(std::move(forward));
  if (!plan.stage_starts.empty()) return finish(cut_at(forward, named_starts(forward.model)));
  Cutter cutter(forward, trains, finish);
  std::optional<Executable> closest;
  double least_fullness = 0;
  std::set<std::vector<int>> tried;
  for (std::vector<int> starts = cutter.choose();
       std::ssize(tried) < kMostAttempts && tried.insert(starts).second; starts = cutter.choose()) {
    Executable attempt = finish(cut_at(forward, starts));
    if (attempt.fits()) return attempt;
    double fullest = 0;
    double mean = 0;
    for (int stage = 0; stage < plan.stages; ++stage) {
      const double fullness = fullness_of(attempt.stages[plan.chip_of_stage(stage)], forward.target);
      cutter.learn(stage, fullness);
      fullest = std::max(fullest, fullness);
      mean += fullness / plan.stages;
    }
    if (!closest || fullest < least_fullness) {
      closest = std::move(attempt);
      least_fullness = fullest;
    }
    if (mean > kHopeless) break;
  }
  return std::move(closest).value();
}

}  // namespace tilesim::compiler
