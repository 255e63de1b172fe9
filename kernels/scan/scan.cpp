#include "kernels/scan/scan.hpp"

#include "kernels/scan/scan_loop.hpp"

namespace tilesim::kernels {
namespace {

Tensors joined(Tensors all, const Tensors& second, const Tensors& third) {
  all.insert(all.end(), second.begin(), second.end());
  all.insert(all.end(), third.begin(), third.end());
  return all;
}

/// The reverse of joined().
template <typename Groups>
Groups grouped(const Tensors& all, int states, int sequences) {
  const auto second = all.begin() + states;
  return {{all.begin(), second}, {second, second + sequences}, {second + sequences, all.end()}};
}

class Scan : public Op {
 public:
  Scan(std::string name, const ScanInputs& inputs, ScanBody body, bool reverse)
      : name_(std::move(name)), body_(std::move(body)) {
    turn_.states = static_cast<int>(inputs.states.size());
    turn_.sequences_in = static_cast<int>(inputs.sequences.size());
    turn_.count = inputs.sequences.front().shape()[0];
    turn_.reverse = reverse;
    trace(inputs);
  }

  const Turn& turn() const { return turn_; }
  std::string name() const override { return name_; }

  Types infer(const Types& /*inputs*/) const override {
    Types types = turn_.graph.types(turn_.outputs);
    for (int i = turn_.states; i < turn_.states + turn_.sequences_out; ++i)
      types[i].shape = types[i].shape.inserted(0, turn_.count);
    return types;
  }

  Index flops(const Types& /*inputs*/, const Types& /*outputs*/) const override {
    Index sum = 0;
    for (const Node& node : turn_.graph.nodes())
      sum += node.op->flops(turn_.graph.types(node.inputs), turn_.graph.types(node.outputs));
    return checked_mul(sum, turn_.count);
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    const ScanOutputs outputs =
        unroll(grouped<ScanInputs>(inputs, turn_.states, turn_.sequences_in), body_, turn_.reverse);
    return joined(outputs.states, outputs.sequences, outputs.sums);
  }

  void describe(Fingerprint& print) const override {
    print.add(turn_.inputs, turn_.outputs, turn_.states, turn_.sequences_in, turn_.sequences_out,
              turn_.reverse);
    for (const Node& node : turn_.graph.nodes())
      print.add(fingerprint_of(*node.op, turn_.graph.types(node.inputs)), node.inputs, node.outputs);
  }

  Index turns(const Types& /*inputs*/) const override { return turn_.count; }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    const Types outputs = infer(inputs);
    if (turn_.states == 0 || std::ssize(outputs) > turn_.states + turn_.sequences_out) return std::nullopt;
    const Index batch = inputs[0].shape[0];
    const auto maps_of = [&](const Types& types, int sequences) {
      std::vector<OperandMap> maps;
      for (int i = 0; i < std::ssize(types); ++i) {
        OperandMap& map = maps.emplace_back(types[i].shape.size());
        const int dimension = i < turn_.states ? 0 : 1;
        if (i < turn_.states + sequences && types[i].shape[dimension] == batch) map[dimension].axis = 0;
      }
      return maps;
    };
    return IterationSpace{
        {{batch}}, maps_of(inputs, turn_.sequences_in), maps_of(outputs, turn_.sequences_out)};
  }

  OpPtr part(const Types& inputs, const Part& part) const override {
    const IterationSpace rows = *space(inputs);
    Graph graph;
    Tensors parts;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      parts.push_back(graph.input(
          "", {inputs[i].dtype, IterationSpace::box_of(rows.inputs[i], inputs[i].shape, part.box).extent}));
    return std::make_shared<Scan>(name_, grouped<ScanInputs>(parts, turn_.states, turn_.sequences_in), body_,
                                  turn_.reverse);
  }

  /// With main memory, the sequences and then the constants leave the TCM before any node's plan shrinks.
  std::vector<Variant> variants(const Planning& planning) const override {
    std::vector<Variant> variants = turn_variants(planning);
    if (planning.options.placement.value_or(Placement::Tcm) == Placement::Tcm) return variants;
    if (variants.empty()) variants.push_back({.plan = std::make_shared<TurnPlan>()});
    const auto share_of = [&](const Types& types, int from, int to) {
      Bytes bytes = 0;
      for (int i = from; i < to; ++i) bytes += ceil_div(types[i].bytes(), planning.target.tiles.count);
      return bytes;
    };
    const int first_constant = turn_.states + turn_.sequences_in;
    const Bytes sequences = share_of(planning.inputs, turn_.states, first_constant) +
                            share_of(planning.outputs, turn_.states, turn_.states + turn_.sequences_out);
    const Bytes constants =
        share_of(planning.inputs, first_constant, static_cast<int>(planning.inputs.size()));
    const auto streaming = [](Variant variant, bool streams_sequences, bool streams_constants, Bytes held) {
      variant.plan = std::make_shared<TurnPlan>(
          TurnPlan{plan_of(variant).variants, streams_sequences, streams_constants});
      variant.temporary_bytes += held;
      return variant;
    };
    std::vector all{streaming(variants[0], false, false, constants + sequences),
                    streaming(variants[0], true, false, constants)};
    for (const Variant& variant : variants) all.push_back(streaming(variant, true, true, 0));
    return all;
  }

  Values lower(const Lowering& lowering) const override {
    return lower_scan(lowering, turn_, lowering.variant != nullptr ? plan_of(*lowering.variant) : TurnPlan{});
  }

 private:
  static const TurnPlan& plan_of(const Variant& variant) {
    return *static_cast<const TurnPlan*>(variant.plan.get());
  }

  /// Starts from each node's fastest variant, and keeps shrinking the one with the most temporaries.
  std::vector<Variant> turn_variants(const Planning& planning) const {
    std::map<int, std::vector<Variant>> fronts;
    for (int at = 0; at < std::ssize(turn_.graph.nodes()); ++at) {
      const Node& node = turn_.graph.nodes()[at];
      std::vector<Variant> front =
          node.op->variants({planning.target, planning.options, turn_.graph.types(node.inputs),
                             turn_.graph.types(node.outputs)});
      if (!front.empty()) fronts[at] = std::move(front);
    }
    std::vector<Variant> variants;
    while (!fronts.empty()) {
      TurnPlan plan;
      Cycles cycles = 0;
      for (const auto& [at, front] : fronts)
        cycles += (plan.variants[at] = front.front()).cycles * turn_.count;
      std::vector<Variant>& largest = std::ranges::max_element(fronts, {}, [](const auto& entry) {
                                        return entry.second.front().temporary_bytes;
                                      })->second;
      const Bytes bytes = largest.front().temporary_bytes;
      if (variants.empty() || bytes < variants.back().temporary_bytes) {
        variants.push_back({cycles, bytes,
                            fmt::format("{} turns of: {}", turn_.count, largest.front().description),
                            std::make_shared<TurnPlan>(std::move(plan))});
      }
      largest.erase(largest.begin());
      if (largest.empty()) break;
    }
    return variants;
  }

  void trace(ScanInputs inputs) {
    Graph& graph = turn_.graph;
    for (Tensor& state : inputs.states) state = graph.input("", state.type());
    for (Tensor& sequence : inputs.sequences)
      sequence = graph.input("", {sequence.dtype(), sequence.shape().erased(0)});
    for (Tensor& constant : inputs.constants) constant = graph.input("", constant.type());
    const ScanOutputs outputs = body_(inputs);
    turn_.sequences_out = static_cast<int>(outputs.sequences.size());
    turn_.inputs = ids_of(joined(inputs.states, inputs.sequences, inputs.constants));
    turn_.outputs = ids_of(joined(outputs.states, outputs.sequences, outputs.sums));
    for (int known = 0; std::exchange(known, graph.tensor_count()) < graph.tensor_count();)
      graph.rewrite([&](const Node& node) { return node.op->decompose(graph.tensors(node.inputs)); });
    for (TensorId& id : turn_.outputs) id = graph.current(id);
    graph.prune(turn_.outputs);
  }

  std::string name_;
  ScanBody body_;
  Turn turn_;
};

}  // namespace

ScanOutputs scan(const std::string& name, const ScanInputs& inputs, const ScanBody& body, bool reverse) {
  const auto op = std::make_shared<Scan>(name, inputs, body, reverse);
  const Tensors outputs =
      inputs.sequences.front().graph->add(op, joined(inputs.states, inputs.sequences, inputs.constants));
  return grouped<ScanOutputs>(outputs, op->turn().states, op->turn().sequences_out);
}

}  // namespace tilesim::kernels
