#include "kernels/experts/experts.hpp"

#include <cmath>
#include <numeric>

#include "graph/layer.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/experts/grouped_rows.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Takes x, the logits, and the gate, up and down kernels. It lasts only until expand_experts().
class TopKExperts : public Op {
 public:
  explicit TopKExperts(Routing routing) : routing_(std::move(routing)) {}

  const Routing& routing() const { return routing_; }
  std::string name() const override { return "top_k_experts"; }
  void describe(Fingerprint& print) const override {
    print.add(routing_.top_k, routing_.renormalize, routing_.activation);
  }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  bool is_kernel(const Types& /*inputs*/, int input) const override { return input >= 2; }
  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(checked_mul(6 * routing_.top_k, inputs[0].shape.product()), inputs[2].shape[2]);
  }

 private:
  Routing routing_;
};

/// Where tokens wait for their experts. The tokens fall into groups, one from each chip; a group has
/// `capacity` slots at each of the first `active` experts of each chip.
struct Slots {
  Slots(Index all_tokens, Index all_experts, Index top_k, int sharing, bool any_routing)
      : experts(all_experts),
        chips(std::gcd(experts, Index{sharing})),
        groups(all_tokens % chips == 0 ? chips : 1),
        tokens(all_tokens / groups),
        active(experts / chips),
        capacity(tokens) {
    if (any_routing) return;
    const double passed_over = std::pow(1 - static_cast<double>(top_k) / static_cast<double>(experts),
                                        static_cast<double>(all_tokens));
    active = ceil_div(std::max<Index>(top_k, std::llround(static_cast<double>(experts) * (1 - passed_over))),
                      chips);
    capacity = ceil_div(tokens * top_k, chips * active);
  }

  Index per_group() const { return chips * active * capacity; }

  /// The slot of the token that has `ahead` others before it at that expert; -1 if there is none.
  Expr number(const Expr& expert, const Expr& ahead) const {
    const auto real = [](Index count) { return static_cast<double>(count); };
    const Expr on_chip = call(Fn::FloorMod, expert, real(experts / chips));
    const Expr chip = call(Fn::Round, (expert - on_chip) / real(experts / chips));
    return select(call(Fn::And, call(Fn::Less, on_chip, real(active)), call(Fn::Less, ahead, real(capacity))),
                  (chip * real(active) + on_chip) * real(capacity) + ahead, -1);
  }

  Index experts;
  Index chips;
  Index groups;
  Index tokens;  ///< Of one group.
  Index active;
  Index capacity;
};

/// Each is [groups, tokens, top_k, 1].
struct Choices {
  Tensor slots;
  Tensor shares;
};

/// For [groups, tokens, 1, experts], how many experts each token prefers to each.
Tensor ranks_of(Tensor logits, Tensor numbers) {
  const Dims column = logits.shape().with(2, logits.shape()[3]).with(3, 1);
  const Expr own = Expr::operand(0);
  const Expr other = Expr::operand(1);
  const Expr wins = select(call(Fn::Less, Expr::operand(3), Expr::operand(2)),
                           call(Fn::GreaterEqual, other, own), call(Fn::Greater, other, own));
  return reduce_fused("rank_experts", {logits, reshape(logits, column), numbers, reshape(numbers, {-1, 1})},
                      {Reduction::Sum, {2}, {wins}, {{Expr::operand(0), DType::Int32}}})[0];
}

Choices choose_experts(Tensor given, const Slots& room, const Routing& routing) {
  Graph& graph = *given.graph;
  const Tensor logits = cast(reshape(given, {room.groups, room.tokens, 1, room.experts}), DType::Float32);
  const Tensor numbers = iota(graph, room.experts);
  const Tensor ranks = ranks_of(stop_gradient(logits), numbers);
  const Tensor places = reshape(iota(graph, routing.top_k), {-1, 1});
  const Tensor ahead = cumsum(
      map("chosen", {ranks}, call(Fn::Less, Expr::operand(0), static_cast<double>(routing.top_k))), 1, true);
  const Expr is_choice = call(Fn::Equal, Expr::operand(1), Expr::operand(2));
  const Tensor slots = reduce_fused("slots", {ahead, ranks, places, numbers},
                                    {Reduction::Sum,
                                     {3},
                                     {select(is_choice, room.number(Expr::operand(3), Expr::operand(0)), 0)},
                                     {{Expr::operand(0), DType::Int32}}})[0];
  // The chosen logits' own softmax is the renormalised one.
  const Tensor scores = routing.renormalize ? logits : softmax(logits);
  const Tensor chosen =
      reduce(Reduction::Sum, map("choose", {scores, ranks, places}, select(is_choice, Expr::operand(0), 0)),
             {3}, true);
  return {slots, routing.renormalize ? softmax(chosen, 2) : chosen};
}

/// For slots of [groups, tokens x top_k], the token in each slot of each group; -1 for none.
Tensor tokens_in(Tensor slots, const Slots& room, Index top_k) {
  const Tensor from_one = map(
      "token_numbers",
      {broadcast_to(reshape(iota(*slots.graph, room.tokens), {-1, 1}), {room.groups, room.tokens, top_k})},
      MapResults{{Expr::operand(0) + 1, DType::Float32}})[0];
  const Tensor found = add_rows_by_group(reshape(from_one, {room.groups, -1, 1}), slots, room.per_group());
  return map("token_numbers", {reshape(found, {room.groups, -1})},
             MapResults{{Expr::operand(0) - 1, DType::Int32}})[0];
}

Tensor write_out_experts(const Tensors& inputs, const Routing& routing, int chips, bool any_routing) {
  const Tensor x = inputs[0];
  const Index width = x.shape().back();
  const Slots room(x.shape().product() / width, inputs[2].shape()[0], routing.top_k, chips, any_routing);
  const Choices choices = choose_experts(inputs[1], room, routing);
  const Tensor slots = reshape(choices.slots, {room.groups, -1});

  const auto kernel = [&](Tensor all) {
    return slice(reshape(all, all.shape().with(0, room.experts / room.chips).inserted(0, room.chips)), 1, 0,
                 room.active);
  };
  // Between [groups, experts, slots] and [experts, groups, slots]. It is a copy, so that it can run in
  // strips.
  const auto regrouped = [&](Tensor rows, Index outer, const Dims& shape) {
    if (room.groups == 1) return reshape(rows, shape);
    const Tensor swapped = transpose(reshape(rows, {outer, -1, room.capacity, width}), {1, 0, 2, 3});
    return reshape(map("regroup", {swapped}, Expr::operand(0)), shape);
  };
  const Tensor sent =
      take_rows_by_group(reshape(x, {room.groups, -1, width}), tokens_in(slots, room, routing.top_k));
  const Tensor waiting = regrouped(sent, room.groups, {room.chips, room.active, -1, width});
  const Tensor gate = activate(matmul(waiting, kernel(inputs[2])), routing.activation);
  const Tensor hidden = gate * matmul(waiting, kernel(inputs[3]));
  const Tensor results =
      regrouped(matmul(hidden, kernel(inputs[4])), room.chips * room.active, {room.groups, -1, width});
  const Tensor returned = reshape(take_rows_by_group(results, slots), choices.shares.shape().with(3, width));
  return reshape(reduce(Reduction::Sum, returned * cast(choices.shares, x.dtype()), {2}), x.shape());
}

Tensors build_top_k_experts(const LayerCall& layer) {
  const Tensor x = layer.input();
  if (x.rank() < 2) refuse("needs an axis of tokens and one of features, not {}", to_string(x.type()));
  const Index width = x.shape().back();
  const Index experts = layer.positive("experts");
  const Index units = layer.positive("units");
  const auto kernel = [&](const std::string& role, Index from, Index to) {
    return layer.weight(role, {x.dtype(), {experts, from, to}}, Initializer::glorot_uniform(from, to));
  };
  const Tensor router =
      layer.weight("router", {x.dtype(), {width, experts}}, Initializer::glorot_uniform(width, experts));
  return {
      top_k_experts(x, matmul(x, router),
                    {kernel("gate", width, units), kernel("up", width, units), kernel("down", units, width)},
                    {layer.positive("top_k"), layer.flag("renormalize"), layer.text("activation")})};
}

const RegisterLayer kTopKExpertsLayer({
    .name = "top_k_experts",
    .summary = "Gated experts, of which each token takes its best few. No token is dropped.",
    .parameters = {{"experts", "", "how many there are"},
                   {"units", "", "an expert's hidden width"},
                   {"top_k", "2", "how many each token takes"},
                   {"renormalize", "true", "scale the chosen experts' softmax shares to a sum of 1"},
                   {"activation", "silu", "of the gate"}},
    .build = build_top_k_experts,
});

}  // namespace

Tensor top_k_experts(Tensor x, Tensor logits, const ExpertWeights& weights, const Routing& routing) {
  // Slots are numbered in float32.
  constexpr Index kMostChoices = Index{1} << 23;
  if (x.rank() < 2 || !is_float(x.dtype()) || x.shape().product() == 0)
    refuse("experts take floats with an axis of tokens and one of features, not {}", to_string(x.type()));
  const Dims& gate = weights.gate.shape();
  if (gate.size() != 3 || gate[1] != x.shape().back() || weights.up.shape() != gate ||
      weights.down.shape() != gate.picked({0, 2, 1}) ||
      logits.shape() != x.shape().with(x.rank() - 1, gate[0])) {
    refuse("the tokens {}, the logits {} and the experts' kernels {}, {} and {} do not go together",
           to_string(x.shape()), to_string(logits.shape()), to_string(gate), to_string(weights.up.shape()),
           to_string(weights.down.shape()));
  }
  if (routing.top_k < 1 || routing.top_k > gate[0])
    refuse("top_k must lie between 1 and the {} experts, and is {}", gate[0], routing.top_k);
  if (const Index tokens = x.shape().product() / gate[1]; tokens > kMostChoices / routing.top_k)
    refuse("{} tokens take {} experts each, and the limit is {} in all", tokens, routing.top_k, kMostChoices);
  if (!activation_formula(Expr::operand(0), routing.activation))
    refuse("an expert's activation must work element by element, and {} does not", routing.activation);
  return emit<TopKExperts>({x, logits, weights.gate, weights.up, weights.down}, routing);
}

Index divisible_experts(const Graph& graph) {
  Index common = 0;
  for (const Node& node : graph.nodes()) {
    if (dynamic_cast<const TopKExperts*>(node.op.get()) != nullptr)
      common = std::gcd(common, graph.info(node.inputs[2]).type.shape[0]);
  }
  return common;
}

std::set<TensorId> expand_experts(Graph& graph, int chips, bool any_routing) {
  std::set<TensorId> kernels;
  if (divisible_experts(graph) == 0) return kernels;
  graph.rewrite([&](const Node& node) -> std::optional<Tensors> {
    const auto* experts = dynamic_cast<const TopKExperts*>(node.op.get());
    if (experts == nullptr) return std::nullopt;
    kernels.insert(node.inputs.begin() + 2, node.inputs.end());
    return Tensors{write_out_experts(graph.tensors(node.inputs), experts->routing(), chips, any_routing)};
  });
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->outputs.size() == 1 && kernels.erase(node->outputs[0]) > 0)
      kernels.insert(node->inputs.begin(), node->inputs.end());
  }
  return kernels;
}

}  // namespace tilesim::kernels
