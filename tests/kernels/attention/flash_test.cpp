// The blocks of flash attention, and the rule that finds it in primitive ops.
#include <catch2/catch.hpp>

#include "kernels/attention/attention_op.hpp"
#include "kernels/views/views.hpp"
#include "tests/sim/training/support.hpp"

namespace tilesim::testing {
namespace {

using namespace kernels;

/// The op's outputs for one box of its parallel axes, from blocks of its `summed` axis. As in a loop, a block
/// is told where it lies only when it runs.
Tensors sum_blocks(const Node& node, Graph& graph, Box box, int summed, Index size) {
  const Types types = graph.types(node.inputs);
  const IterationSpace space = *node.op->space(types);
  std::vector<Part> parts;
  for (Index first = 0; first < space.axes[summed].extent; first += size) {
    box.origin[summed] = first;
    box.extent[summed] = std::min(size, space.axes[summed].extent - first);
    Part part{box, {}, space.coverage ? space.coverage(box) : Coverage::All, !parts.empty(), false};
    for (const Index origin : box.origin)
      part.origin.push_back({0, {{-1, [=](int, Index) { return origin; }}}});
    if (part.coverage != Coverage::None) parts.push_back(part);
  }
  parts.back().finishes = true;
  Tensors sums;
  for (const Part& part : parts) {
    Tensors inputs;
    for (std::size_t i = 0; i < types.size(); ++i)
      inputs.push_back(slice(graph.tensor(node.inputs[i]),
                             IterationSpace::box_of(space.inputs[i], types[i].shape, part.box)));
    inputs.insert(inputs.end(), sums.begin(), sums.end());
    sums = graph.add(node.op->part(types, part), inputs);
  }
  return sums;
}

void cut_into_blocks(Graph& graph, Index parallel_size, Index summed_size) {
  graph.rewrite([&](const Node& node) -> std::optional<Tensors> {
    const auto* op = dynamic_cast<const AttentionOp*>(node.op.get());
    if (op == nullptr) return std::nullopt;
    const auto [parallel, summed] =
        op->pass() == AttentionPass::KeyGradient ? std::pair(kKeys, kQueries) : std::pair(kQueries, kKeys);
    const Dims scores = AttentionOp::scores_shape(graph.types(node.inputs));
    std::vector<Tensors> blocks(node.outputs.size());
    for (Index first = 0; first < scores[parallel]; first += parallel_size) {
      Box box = Box::whole(scores.with(parallel, std::min(parallel_size, scores[parallel] - first)));
      box.origin[parallel] = first;
      const Tensors results = sum_blocks(node, graph, box, summed, summed_size);
      for (std::size_t i = 0; i < results.size(); ++i) blocks[i].push_back(results[i]);
    }
    Tensors outputs;
    for (const Tensors& parts : blocks) outputs.push_back(concat(parts, 2));
    return outputs;
  });
}

TEST_CASE("blocks of attention give what the whole op gives, forward and backward") {
  Random random(7);
  for (int trial = 0; trial < 6; ++trial) {
    const Index positions = pick(random, 9, 20);
    const Scoring scoring{.scale = 0.7,
                          .soft_cap = trial % 3 == 0 ? 0.5 : 0,
                          .has_mask = trial % 3 == 1,
                          .band = trial == 4 ? Band{} : Band::causal(0, trial % 2 == 0 ? 5 : positions)};
    CAPTURE(trial, positions);
    compiler::Model model;
    model.plan.attention = AttentionForm::Flash;
    Graph& graph = model.graph;
    const auto input = [&](const char* name, const Dims& shape) {
      return graph.input(name, {DType::Float32, shape});
    };
    Tensors inputs{input("query", {2, 2, positions, 3, 4}), input("key", {2, 2, positions, 4}),
                   input("value", {2, 2, positions, 5})};
    if (scoring.has_mask) inputs.push_back(input("mask", {2, 1, positions, 1, positions}));
    const OpPtr op = std::make_shared<AttentionOp>(scoring, AttentionPass::Forward);
    const Tensors outputs = graph.add(op, inputs);
    const Tensors gradients =
        op->gradient({inputs, outputs, {input("dy", outputs[0].shape()), {}}, {true, true, true, false}});
    const compiler::Request request{.fetches = {"d_query", "d_key", "d_value", "y"}};
    for (int i = 0; i < 4; ++i) graph.name(i < 3 ? gradients[i] : outputs[0], request.fetches[i]);

    const sim::NamedTensors feeds = random_feeds(model, random);
    const tiles::Target target = preset("ipu-mk2", {"arch.tiles.count=5"});
    const Simulated whole = simulate(model, target, request, feeds);
    cut_into_blocks(graph, pick(random, 4, 8), pick(random, 3, 7));
    const Simulated blocks = simulate(model, target, request, feeds);
    for (const std::string& name : request.fetches)
      CHECK(largest_error(blocks.values.at(name), whole.values.at(name).doubles()) < 1e-5);
  }
}

TEST_CASE("a rule finds attention in primitive ops, unless their scores are fetched") {
  const std::string text = R"(
inputs: {query: [2, 3, 9, 4], key: [2, 3, 11, 4], value: [2, 3, 11, 5], mask: [2, 1, 1, 11]}
layers:
  - {name: scores, op: matmul, inputs: [query, key], transpose_b: true}
  - {name: masked, op: add, inputs: [scores, mask]}
  - {name: weights, op: softmax}
  - {name: y, op: matmul, inputs: [weights, value]})";
  Random random(8);
  const compiler::Model model = model_of(text, {{"plan.attention", "flash"}});
  const sim::NamedTensors feeds = random_feeds(model, random);
  const Simulated found = simulate(model, preset("tpu-v4"), {.fetches = {"y"}}, feeds);
  const Simulated kept = simulate(model, preset("tpu-v4"), {.fetches = {"y", "weights"}}, feeds);
  const auto uses = [](const Simulated& run) {
    return std::ranges::count(run.report.decisions.rewrites, "recognise_attention", &traces::Rewrite::rule);
  };
  CHECK(uses(found) == 1);
  CHECK(uses(kept) == 0);
  CHECK(largest_error(found.values.at("y"), kept.values.at("y").doubles()) < 1e-5);
}

TEST_CASE("one Llama layer at 8k of context takes the same time from YAML and from a PyTorch export") {
  const std::string arch = GENERATE("tpu-v4", "tpu-v5e", "hexagon-v75");
  const Settings settings{{"plan.dtype", arch == "hexagon-v75" ? "float16" : "bfloat16"}};
  const traces::Report written = time_model(model_of(R"(
inputs: {x: [1, 8192, 4096]}
layers:
  - {name: attention_norm, op: rms_norm}
  - {name: attention, op: grouped_query_attention, head_dim: 128, num_query_heads: 32, num_key_value_heads: 8,
     use_bias: false, use_causal_mask: true, rotary_wavelength: 500000}
  - {name: attention_add, op: add, inputs: [attention, x]}
  - {name: norm, op: rms_norm}
  - {name: gate, op: dense, units: 14336, use_bias: false, activation: silu}
  - {name: up, op: dense, inputs: [norm], units: 14336, use_bias: false}
  - {name: gated, op: multiply, inputs: [gate, up]}
  - {name: down, op: dense, units: 4096, use_bias: false}
  - {name: add, op: add, inputs: [down, attention_add]})",
                                                     settings),
                                            preset(arch));
  // transformers 5.17's LlamaDecoderLayer, as torch.onnx.export 2.10 writes it, without its weights.
  const traces::Report exported =
      sim::run_job(sim::load_job({.model = TILESIM_SOURCE_DIR "/tests/kernels/attention/llama_layer.onnx",
                                  .arch = arch,
                                  .settings = settings,
                                  .shapes = {{"x", {1, 8192, 4096}}}}))
          .report;
  CAPTURE(arch);
  CHECK((written.memory.fits && exported.memory.fits));
  CHECK(exported.seconds() == Approx(written.seconds()).epsilon(0.15));
  // The hidden half of the scores would add 13%.
  CHECK(static_cast<double>(exported.flops) == Approx(written.flops).epsilon(0.01));
  constexpr Bytes kScores = Bytes{32} * 8192 * 8192 * 2;
  CHECK(exported.memory.peak_main_bytes < kScores / 2);
}

TEST_CASE("a band counts the pairs that it leaves") {
  Random random(9);
  for (int trial = 0; trial < 200; ++trial) {
    const Index queries = pick(random, 1, 9);
    const Index keys = pick(random, 1, 9);
    const Band band = Band::causal(pick(random, -10, 10), pick(random, 1, 12));
    Index pairs = 0;
    for (Index i = 0; i < queries; ++i) {
      for (Index j = 0; j < keys; ++j) pairs += j - i >= band.earliest && j - i <= band.latest ? 1 : 0;
    }
    CHECK(band.visible_pairs(queries, keys) == pairs);
    CHECK(band.coverage(queries, keys) == (pairs == 0                ? Coverage::None
                                           : pairs == queries * keys ? Coverage::All
                                                                     : Coverage::Some));
  }
}

}  // namespace
}  // namespace tilesim::testing
