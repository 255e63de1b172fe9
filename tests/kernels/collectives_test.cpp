#include <catch2/catch.hpp>
#include <numeric>

#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using memory::HostTensor;
using Groups = std::vector<std::vector<int>>;

struct PodTrial {
  int replicas = 0;
  Groups groups;
  std::string arch;
  Settings settings;

  int members() const { return static_cast<int>(groups[0].size()); }
  std::string assignment() const {
    std::string text;
    for (const std::vector<int>& group : groups)
      text += (text.empty() ? "" : ", ") + to_string(Dims({group.begin(), group.end()}));
    return "[" + text + "]";
  }
};

PodTrial random_pod(Random& random, bool shuffled) {
  const std::vector<std::string> topologies{"ring", "line", "ladder", "torus", "mesh"};
  const Index members = pick(random, 2, 9);
  PodTrial pod{static_cast<int>(members * pick(random, 1, shuffled ? 2 : 1))};
  std::vector<int> order(pod.replicas);
  std::iota(order.begin(), order.end(), 0);
  if (shuffled) std::ranges::shuffle(order, random);
  for (auto first = order.begin(); first != order.end(); first += members)
    pod.groups.emplace_back(first, first + members);
  const bool with_main_memory = pick(random, 0, 2) == 0;
  pod.arch = with_main_memory ? "tpu-v4" : "ipu-mk2";
  pod.settings = {{"plan.replicas", std::to_string(pod.replicas)},
                  {"arch.links.topology", topologies[pick(random, 0, 4)]},
                  {"arch.links.axes", std::to_string(pick(random, 2, 3))},
                  {"arch.tiles.count", std::to_string(pick(random, 1, 6))}};
  // Forces slabs, and on the TPU results in main memory.
  if (pick(random, 0, 1) == 0) pod.settings["plan.temporary_memory"] = "0.00001";
  return pod;
}

/// y and dx of the layer, for a loss that weighs y by dy. Also checks that values change no cycle.
std::pair<HostTensor, HostTensor> run_layer(const PodTrial& pod, const std::string& layer,
                                            const HostTensor& x, const HostTensor& dy) {
  const sim::Job job =
      yaml_job(fmt::format("inputs:\n  x: {{shape: {}}}\n  dy: {{shape: {}}}\nlayers:\n"
                           "  - {{name: y, inputs: [x], {}}}\n  - {{op: multiply, inputs: [y, dy]}}\n"
                           "  - {{name: loss, op: reduce_sum}}\n",
                           to_string(x.shape.erased(0)), to_string(dy.shape.erased(0)), layer),
               pod.arch, pod.settings);
  const compiler::Request request{{"y"}, "loss", {"x"}};
  Simulated run = simulate(job.model, job.target, request, {{"x", x}, {"dy", dy}});
  REQUIRE(run.report.memory.fits);
  CHECK(run.report.cycles == time_model(job.model, job.target, request).cycles);
  return {run.values.at("y"), run.gradients.at("x")};
}

/// Of [replicas, elements]: member j gets block j of its group's sum, or with one block all of it.
std::vector<double> group_sums(const PodTrial& pod, const HostTensor& x, Index blocks) {
  const std::vector<double> in = x.doubles();
  const Index size = x.shape[1] / blocks;
  std::vector<double> sums(pod.replicas * size);
  for (const std::vector<int>& group : pod.groups) {
    for (int to = 0; to < pod.members(); ++to) {
      for (const int from : group) {
        for (Index i = 0; i < size; ++i)
          sums[group[to] * size + i] += in[from * x.shape[1] + to % blocks * size + i];
      }
    }
  }
  return sums;
}

std::vector<double> group_joins(const PodTrial& pod, const HostTensor& x) {
  const std::vector<double> in = x.doubles();
  const Index size = x.shape[1];
  std::vector<double> joined(in.size() * pod.members());
  for (const std::vector<int>& group : pod.groups) {
    for (const int to : group) {
      for (int from = 0; from < pod.members(); ++from)
        std::copy_n(in.begin() + group[from] * size, size,
                    joined.begin() + (to * pod.members() + from) * size);
    }
  }
  return joined;
}

HostTensor random_floats(Random& random, const Dims& shape) {
  return random_tensor(random, {memory::DType::Float32, shape});
}

}  // namespace

TEST_CASE("reductions and gathers give a plain loop's values and gradients with every algorithm") {
  const std::string algorithm = GENERATE("auto", "ring", "per_axis", "direct");
  const int seed = GENERATE(range(0, 12));
  Random random(seed);
  const PodTrial pod = random_pod(random, algorithm != "per_axis" && seed % 3 > 0);
  const bool fills_ladder = pod.settings.at("arch.links.topology") != "ladder" || pod.replicas % 2 == 0;
  if (algorithm == "per_axis" && !fills_ladder) return;
  const std::string options =
      fmt::format(", algorithm: {}, group_assignment: {}", algorithm, pod.assignment());
  const Index size = seed % 2 == 0 ? pick(random, 1, 5) : pick(random, 100, 700);
  CAPTURE(seed, options, size, pod.arch, pod.settings.at("arch.links.topology"));
  const HostTensor block = random_floats(random, {pod.replicas, size});
  const HostTensor other = random_floats(random, {pod.replicas, size});
  const HostTensor whole = random_floats(random, {pod.replicas, size * pod.members()});

  const auto [sum, sum_gradient] = run_layer(pod, "op: all_reduce" + options, block, other);
  CHECK(sum.doubles() == group_sums(pod, block, 1));
  CHECK(sum_gradient.doubles() == group_sums(pod, other, 1));
  const auto [share, share_gradient] = run_layer(pod, "op: reduce_scatter" + options, whole, block);
  CHECK(share.doubles() == group_sums(pod, whole, pod.members()));
  CHECK(share_gradient.doubles() == group_joins(pod, block));
  const auto [joined, joined_gradient] = run_layer(pod, "op: all_gather" + options, block, whole);
  CHECK(joined.doubles() == group_joins(pod, block));
  CHECK(joined_gradient.doubles() == group_sums(pod, whole, pod.members()));
}

TEST_CASE("rings of unequal size sum and gather every block") {
  const Dims shape = GENERATE(Dims{2, 8}, Dims{3, 7}, Dims{2, 3, 6}, Dims{2, 4, 5});
  PodTrial pod{static_cast<int>(shape.product()), {std::vector<int>(shape.product())}, "ipu-mk2"};
  std::iota(pod.groups[0].begin(), pod.groups[0].end(), 0);
  // With slow links, it pays to start a lane on every axis.
  pod.settings = {{"plan.replicas", std::to_string(pod.replicas)},
                  {"arch.tiles.count", "2"},
                  {"arch.links.topology", "mesh"},
                  {"arch.links.shape", to_string(shape)},
                  {"arch.links.bandwidth", "1 MB/s"},
                  {"arch.links.rung.bandwidth", "0"}};
  Random random(1);
  const HostTensor whole = random_floats(random, {pod.replicas, Index{13} * pod.replicas});
  const HostTensor block = random_floats(random, {pod.replicas, 13});
  const auto [share, gradient] = run_layer(pod, "op: reduce_scatter, algorithm: per_axis", whole, block);
  CHECK(share.doubles() == group_sums(pod, whole, pod.replicas));
  CHECK(gradient.doubles() == group_joins(pod, block));
}

TEST_CASE("all_to_all followed by its gradient is the identity") {
  const int seed = GENERATE(range(0, 20));
  Random random(seed);
  const PodTrial pod = random_pod(random, true);
  const Index split = pick(random, 0, 2);
  const Index concat = pick(random, 0, 2);
  Dims shape{pod.replicas, pick(random, 1, 4), pick(random, 1, 4), pick(random, 1, 9)};
  const Dims result = shape.with(concat + 1, shape[concat + 1] * pod.members());
  shape[split + 1] *= pod.members();
  const std::string layer = fmt::format(
      "op: all_to_all, split_dimension: {}, concat_dimension: {}, split_count: {}, group_assignment: {}",
      split, concat, pod.members(), pod.assignment());
  CAPTURE(seed, layer);
  const HostTensor x = random_floats(random, shape);
  const HostTensor y = run_layer(pod, layer, x, random_floats(random, result)).first;
  CHECK(y.doubles() != x.doubles());
  CHECK(run_layer(pod, layer, x, y).second.doubles() == x.doubles());
}

TEST_CASE("all_to_all joins blocks in the order of a group's members") {
  const PodTrial pod{4, {}, "ipu-mk2", {{"plan.replicas", "4"}, {"arch.tiles.count", "2"}}};
  const auto x = HostTensor::from_doubles(memory::DType::Float32, {4, 1, 2},
                                          std::vector<double>{0, 1, 10, 11, 20, 21, 30, 31});
  const std::string layer =
      "op: all_to_all, split_dimension: 1, concat_dimension: 0, split_count: 2, group_assignment: [[0, 2], "
      "[3, 1]]";
  CHECK(run_layer(pod, layer, x, HostTensor::zeros(x.dtype, {4, 2, 1})).first.doubles() ==
        std::vector<double>{0, 20, 31, 11, 1, 21, 30, 10});
}

TEST_CASE("collective_permute gives zeros to a replica that is sent nothing") {
  const PodTrial pod{
      4, {}, GENERATE("ipu-mk2", "tpu-v4"), {{"plan.replicas", "4"}, {"arch.tiles.count", "2"}}};
  const auto x = HostTensor::from_doubles(memory::DType::Float32, {4, 1}, std::vector<double>{1, 2, 3, 4});
  const auto [y, dx] =
      run_layer(pod, "op: collective_permute, source_target_pairs: [[0, 3], [3, 1], [2, 2]]", x, x);
  CHECK(y.doubles() == std::vector<double>{0, 4, 3, 1});
  CHECK(dx.doubles() == std::vector<double>{4, 0, 3, 2});
}

TEST_CASE("each token is answered by the expert that the router chooses") {
  constexpr Index kExperts = 3;
  constexpr Index kTokens = 6;
  sim::Job job = yaml_job(
      "inputs: {x: {shape: [6, 3]}}\nplan: {replicas: 3}\nlayers:\n"
      "  - {name: y, op: mixture_of_experts, units: 3, activation: linear, capacity_factor: 1.5}\n",
      "ipu-mk2", {{"arch.tiles.count", "4"}});
  // Tokens are one-hot, the router is so sharp that it is sure, and expert e multiplies by e + 2.
  const std::vector<Index> choices{0, 1, 2, 0, 1, 2, 1, 1, 1, 1, 0, 2, 2, 2, 0, 0, 0, 0};
  std::vector<double> x(choices.size() * kExperts);
  std::vector<double> want(x.size());
  for (Index token = 0; token < std::ssize(choices); ++token) {
    const Index ahead =
        std::count(choices.begin() + token / kTokens * kTokens, choices.begin() + token, choices[token]);
    x[token * kExperts + choices[token]] = 1;
    want[token * kExperts + choices[token]] = ahead < 3 ? static_cast<double>(choices[token] + 2) : 0;
  }
  const auto diagonals = [](const Dims& shape, const std::vector<double>& scales) {
    std::vector<double> values;
    for (const double s : scales) values.insert(values.end(), {s, 0, 0, 0, s, 0, 0, 0, s});
    return HostTensor::from_doubles(memory::DType::Float32, shape, values);
  };
  const Simulated run = simulate(job.model, job.target, {{"y"}},
                                 {{"x", HostTensor::from_doubles(memory::DType::Float32, {3, 6, 3}, x)},
                                  {"y/router", diagonals({3, 3}, {50})},
                                  {"y/kernel_in", diagonals({3, 3, 3}, {2, 3, 4})},
                                  {"y/kernel_out", diagonals({3, 3, 3}, {1, 1, 1})}});
  CHECK(largest_error(run.values.at("y"), want) < 1e-6);
}

TEST_CASE("a bad collective is refused with its values") {
  const std::string swap = "op: all_to_all, split_dimension: 0, concat_dimension: 1, split_count: ";
  const auto [layer, message] = GENERATE_COPY(table<std::string, std::string>({
      {swap + "2", "split_count is 2, which differs from the group size, 4"},
      {swap + "0", "split_count must be at least 1, and is 0"},
      {"op: all_to_all, split_dimension: 1, concat_dimension: 1, split_count: 4",
       "size 6, which is not divisible by the 4"},
      {"op: all_to_all, split_dimension: 2, concat_dimension: 1, split_count: 4",
       "split_dimension 2 is out of range for the shape [8, 6]"},
      {"op: all_to_all, split_dimension: 0, concat_dimension: -1, split_count: 4",
       "concat_dimension -1 is out of range"},
      {swap + "3, group_assignment: [[0, 1, 2], [3]]", "ragged: group 0 has 3 replicas, and group 1 has 1"},
      {swap + "2, group_assignment: [[0, 3]]", "replica 1 is missing"},
      {swap + "2, group_assignment: [[0, 1], [1, 2]]", "repeats replica 1"},
      {swap + "2, group_assignment: [[0, 1], [2, 4]]",
       "replica 4, which is out of range: plan.replicas is 4"},
      {"op: reduce_scatter, axis: 1", "size 6, which is not divisible by the 4"},
      {"op: all_reduce, algorithm: per_axis, group_assignment: [[0, 3], [1, 2]]", "boxes of the ladder 2x2"},
      {"op: collective_permute, source_target_pairs: [[0, 1], [2, 1]]", "repeats replica 1 as a target"},
  }));
  const TempFolder folder;
  const CliResult result =
      run_yaml(folder, "format: 1\ninputs: {x: {shape: [8, 6]}}\nplan: {replicas: 4}\nlayers: [{name: y, " +
                           layer + "}]\n");
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains("layer 'y'") && Contains(message));
}

}  // namespace tilesim::testing
