// Seeded property tests of the vector ops: random shapes, layouts and machines against plain loops.
#include <catch2/catch.hpp>
#include <cmath>
#include <numeric>

#include "kernels/activations/activations.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/gather/slices.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/pooling/pooling.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"
#include "tests/support/trial.hpp"

namespace tilesim::kernels {
namespace {

using Catch::Contains;
using testing::Array;
using testing::Trial;
using Numbers = std::vector<double>;

constexpr int kTrials = 40;

/// For each result, the elements that are reduced to it, in order.
std::vector<Numbers> groups_of(const Array& x, const Dims& axes) {
  const Array results = Array::zeros(reduced_shape(x.shape, axes));
  std::vector<Numbers> groups(results.values.size());
  x.for_each([&](const Dims& index) { groups[results.position(index)].push_back(x.at(index)); });
  return groups;
}

template <typename Fold>
Array folded(const Array& x, const Dims& axes, Fold fold) {
  Array result{reduced_shape(x.shape, axes), {}};
  for (const Numbers& group : groups_of(x, axes)) result.values.push_back(fold(group));
  return result;
}

double total(const Numbers& v) { return std::accumulate(v.begin(), v.end(), 0.0); }
double average(const Numbers& v) { return total(v) / static_cast<double>(v.size()); }
double largest(const Numbers& v) { return *std::max_element(v.begin(), v.end()); }

double spread_of(const Numbers& v) {
  double sum = 0;
  for (const double x : v) sum += std::pow(x - average(v), 2);
  return sum / static_cast<double>(v.size());
}

Array whitened(const Array& x, const Dims& axes, double epsilon) {
  const Array mean = folded(x, axes, average);
  const Array variance = folded(x, axes, spread_of);
  return Array::of(
      x.shape, [&](const Dims& i) { return (x.at(i) - mean.at(i)) / std::sqrt(variance.at(i) + epsilon); });
}

Array log_probabilities(const Array& x, Index axis) {
  const Array sum =
      folded(Array::of(x.shape, [&](const Dims& i) { return std::exp(x.at(i)); }), {axis}, total);
  return Array::of(x.shape, [&](const Dims& i) { return x.at(i) - std::log(sum.at(i)); });
}

TEST_CASE("A map broadcasts its operands, wherever they lie") {
  Trial trial(GENERATE(range(0, kTrials)));
  const Dims shape = trial.shape(trial.pick(0, 8));
  const auto [a, av] = trial.input(shape);
  const auto [b, bv] = trial.input(trial.narrowed(shape));
  const auto [c, cv] = trial.input(trial.narrowed(shape));
  const Expr product = Expr::operand(0) * Expr::operand(1);
  const Tensors y = map("test", {b, a, c},
                        MapResults{{product + Expr::operand(2)}, {call(Fn::Less, product, 0), DType::Bool}});
  trial.expect(y[0], Array::of(shape, [&, &av = av, &bv = bv, &cv = cv](const Dims& i) {
                 return av.at(i) * bv.at(i) + cv.at(i);
               }));
  trial.expect(y[1],
               Array::of(shape, [&, &av = av, &bv = bv](const Dims& i) { return av.at(i) * bv.at(i) < 0; }));
  trial.check();
}

TEST_CASE("Activations have Keras's values") {
  const std::map<std::string, std::pair<double, double>> at_minus_one_and_two = {
      {"relu", {0, 2}},
      {"leaky_relu", {-0.2, 2}},
      {"elu", {-0.632121, 2}},
      {"selu", {-1.111331, 2.101402}},
      {"sigmoid", {0.268941, 0.880797}},
      {"hard_sigmoid", {1.0 / 3, 5.0 / 6}},
      {"softplus", {0.313262, 2.126928}},
      {"softsign", {-0.5, 2.0 / 3}},
      {"silu", {-0.268941, 1.761594}},
      {"hard_swish", {-1.0 / 3, 5.0 / 3}},
      {"mish", {-0.303401, 1.943959}},
      {"gelu", {-0.158655, 1.954500}},
      {"softmax", {0.047426, 0.952574}}};
  Trial trial(GENERATE(0, 1, 2, 3));
  const Tensor x = trial.feed({{2}, {-1, 2}});
  for (const auto& [name, y] : at_minus_one_and_two)
    trial.expect(activate(x, name), {{2}, {y.first, y.second}});
  trial.expect(gelu(x, true), {{2}, {-0.158808, 1.954598}});
  trial.check();
  CHECK_THROWS_WITH(activate(x, "rellu"), Contains("relu"));
}

TEST_CASE("Integers are exact, and halves are rounded") {
  Trial trial(0);
  const Tensor a = trial.feed({{2}, {16777217, -7}}, DType::Int32);
  const Tensor b = trial.feed({{2}, {2, 2}}, DType::Int32);
  trial.expect(a + b, {{2}, {16777219, -5}});
  trial.expect(a / b, {{2}, {8388608, -3}});
  trial.expect(reduce(Reduction::Sum, a, {0}), {{}, {16777210}});
  trial.expect(cast(trial.feed({{}, {2049}}), DType::Float16), {{}, {2048}});
  trial.check(0);
}

TEST_CASE("Reductions equal a plain loop") {
  Trial trial(GENERATE(range(0, 2 * kTrials)));
  const Dims shape = trial.shape(trial.pick(1, 8));
  const auto [x, xv] = trial.input(shape);
  const Dims axes = trial.axes(shape.size());
  trial.expect(reduce(Reduction::Sum, x, axes, true), folded(xv, axes, total));
  trial.expect(reduce(Reduction::Mean, x, axes), folded(xv, axes, average));
  trial.expect(reduce(Reduction::Max, x, axes), folded(xv, axes, largest));
  trial.expect(argmax(x, axes[0]), folded(xv, {axes[0]}, [](const Numbers& v) {
                 return static_cast<double>(std::max_element(v.begin(), v.end()) - v.begin());
               }));
  Array running = xv;
  xv.for_each([&](const Dims& i) {
    if (i[axes[0]] > 0) running.values[running.position(i)] += running.at(i.with(axes[0], i[axes[0]] - 1));
  });
  trial.expect(cumsum(x, axes[0]), running);
  const auto [narrow, nv] = trial.input(trial.narrowed(shape));
  trial.expect(reduce(Reduction::Sum, broadcast_to(narrow, shape), axes),
               folded(Array::of(shape, [&, &nv = nv](const Dims& i) { return nv.at(i); }), axes, total));
  trial.check();
}

TEST_CASE("Pooling equals a plain loop") {
  Trial trial(GENERATE(range(0, kTrials)));
  Window window;
  Dims shape{trial.pick(1, 3), 0, 0, trial.pick(1, 20)};
  Dims pooled = shape;
  for (const int axis : {1, 2}) {
    Slide& slide = window[axis - 1];
    slide = {trial.pick(1, 3), trial.pick(1, 4), trial.pick(1, 2)};
    slide.pad_before = trial.pick(0, slide.size - 1);
    slide.pad_after = trial.pick(0, slide.size - 1);
    shape[axis] = slide.reach() + trial.pick(0, 14);
    pooled[axis] = (shape[axis] + slide.pad_before + slide.pad_after - slide.reach()) / slide.stride + 1;
  }
  const auto [x, xv] = trial.input(shape);
  const auto over_taps = [&, &xv = xv](auto fold) {
    return Array::of(pooled, [&](const Dims& i) {
      Numbers taps;
      Array::zeros({window[0].size, window[1].size}).for_each([&](const Dims& tap) {
        const Index row = i[1] * window[0].stride - window[0].pad_before + tap[0] * window[0].dilation;
        const Index column = i[2] * window[1].stride - window[1].pad_before + tap[1] * window[1].dilation;
        if (row >= 0 && row < shape[1] && column >= 0 && column < shape[2])
          taps.push_back(xv.at({i[0], row, column, i[3]}));
      });
      return fold(taps);
    });
  };
  const auto size = static_cast<double>(window[0].size * window[1].size);
  trial.expect(max_pool2d(x, window), over_taps(largest));
  trial.expect(avg_pool2d(x, window), over_taps(average));
  trial.expect(avg_pool2d(x, window, true), over_taps([&](const Numbers& v) { return total(v) / size; }));
  trial.check();
}

TEST_CASE("Softmax and cross-entropy equal a plain loop") {
  Trial trial(GENERATE(range(0, kTrials)));
  const Dims shape = trial.shape(trial.pick(1, 5));
  const int last = shape.size() - 1;
  const Index axis = trial.pick(0, last);
  const auto [x, xv] = trial.input(shape);
  const Array logs = log_probabilities(xv, axis);
  trial.expect(log_softmax(x, axis), logs);
  trial.expect(softmax(x, axis), Array::of(shape, [&](const Dims& i) { return std::exp(logs.at(i)); }));

  const Array classes =
      Array::of(shape.erased(last), [&](const Dims&) { return trial.pick(0, shape[last] - 1); });
  const Array row_logs = log_probabilities(xv, last);
  const Array losses = Array::of(classes.shape, [&](const Dims& i) {
    return -row_logs.at(i.inserted(last, static_cast<Index>(classes.at(i))));
  });
  const Tensor labels = trial.feed(classes, DType::Int32);
  trial.expect(softmax_cross_entropy_rows(x, labels), losses);
  trial.expect(softmax_cross_entropy(x, one_hot(labels, shape[last], DType::Float32)),
               {{}, {average(losses.values)}});
  CHECK(labels.info().index_limit == shape[last]);
  trial.check();
}

TEST_CASE("Normalisations equal a plain loop") {
  constexpr double kEpsilon = 0.05;
  Trial trial(GENERATE(range(0, kTrials)));
  const Index groups = trial.pick(1, 4);
  const Index members = trial.pick(1, 5);
  const Dims shape{trial.pick(1, 4), trial.pick(1, 9), trial.pick(1, 9), groups * members};
  const auto [x, xv] = trial.input(shape);
  const auto [gamma, gv] = trial.input({shape[3]});
  const auto [beta, bv] = trial.input({shape[3]});
  const auto affine = [&, &bv = bv, &gv = gv, &xv = xv](const Dims& seen_as, const Dims& axes) {
    const Array white{shape, whitened({seen_as, xv.values}, axes, kEpsilon).values};
    return Array::of(shape, [&](const Dims& i) { return white.at(i) * gv.at(i) + bv.at(i); });
  };
  trial.expect(layer_norm(x, gamma, beta, {-1}, kEpsilon).y, affine(shape, {3}));
  trial.expect(instance_norm(x, gamma, beta, kEpsilon), affine(shape, {1, 2}));
  trial.expect(group_norm(x, gamma, beta, groups, kEpsilon),
               affine(shape.sub(0, 3).joined({groups, members}), {1, 2, 4}));
  trial.expect(group_norm(x, gamma, beta, groups, kEpsilon, -1, Grouping::Strided),
               affine(shape.sub(0, 3).joined({members, groups}), {1, 2, 3}));
  const Normalized batch = batch_norm_training(x, gamma, beta, kEpsilon);
  trial.expect(batch.y, affine(shape, {0, 1, 2}));
  trial.expect(batch_norm_inference(x, gamma, beta, reshape(batch.mean, {-1}), reshape(batch.variance, {-1}),
                                    kEpsilon),
               affine(shape, {0, 1, 2}));
  const Array power =
      folded(Array::of(shape, [&, &xv = xv](const Dims& i) { return xv.at(i) * xv.at(i); }), {3}, average);
  trial.expect(rms_norm(x, gamma, {3}, kEpsilon), Array::of(shape, [&, &gv = gv, &xv = xv](const Dims& i) {
                 return xv.at(i) * gv.at(i) / std::sqrt(power.at(i) + kEpsilon);
               }));
  trial.check();
  CHECK_THROWS_WITH(group_norm(x, gamma, beta, shape[3] + 1, kEpsilon), Contains("do not divide"));
}

TEST_CASE("Moving statistics stay on the device from step to step") {
  Trial trial(GENERATE(range(0, 6)));
  const auto [x, xv] = trial.input({9, 70});
  const TensorType vector{DType::Float32, {70}};
  const Tensor mean = trial.graph().weight("mean", vector, Initializer::constant(0), false);
  const Tensor variance = trial.graph().weight("variance", vector, Initializer::constant(0), false);
  const Tensors moved = update_moving_statistics(mean, variance, batch_norm_training(x, {}, {}, 0.1), 0.5);
  trial.expect(moved[0], folded(xv, {0}, [](const Numbers& v) { return 0.75 * average(v); }));
  trial.expect(moved[1], folded(xv, {0}, [](const Numbers& v) { return 0.75 * spread_of(v); }));
  trial.steps = 2;
  trial.check();
}

TEST_CASE("Gather and embedding equal a plain loop") {
  Trial trial(GENERATE(range(0, kTrials)));
  const Dims shape = trial.shape(trial.pick(1, 4));
  const int axis = static_cast<int>(trial.pick(0, shape.size() - 1));
  const auto [x, xv] = trial.input(shape);
  const Array ids = Array::of(trial.shape(trial.pick(0, 2), 40),
                              [&](const Dims&) { return trial.pick(-shape[axis], shape[axis] - 1); });
  const int after = axis + ids.shape.size();
  trial.expect(
      gather(x, trial.feed(ids, DType::Int32), axis, true),
      Array::of(shape.sub(0, axis).joined(ids.shape).joined(shape.sub(axis + 1, shape.size())),
                [&, &xv = xv](const Dims& i) {
                  const auto id = static_cast<Index>(ids.at(i.sub(axis, after)));
                  return xv.at(
                      i.sub(0, axis).joined({id < 0 ? id + shape[axis] : id}).joined(i.sub(after, i.size())));
                }));

  const Index factor = trial.pick(1, 4);
  const auto [table, tv] = trial.input({factor * trial.pick(1, 200), trial.pick(1, 24)});
  const Array words =
      Array::of({trial.pick(1, 200)}, [&, &tv = tv](const Dims&) { return trial.pick(0, tv.shape[0] - 1); });
  trial.expect(embedding(table, trial.feed(words, DType::Int32), factor),
               Array::of({words.shape[0], tv.shape[1]}, [&, &tv = tv](const Dims& i) {
                 return tv.at({static_cast<Index>(words.at({i[0]})), i[1]});
               }));
  trial.check(0);
}

/// The gradient of the first input of the op that was added last.
Tensor last_gradient(Graph& graph, Tensor dy) {
  const Node node = graph.nodes().back();
  return node.op->gradient({graph.tensors(node.inputs), graph.tensors(node.outputs), {dy}, {true, false}})[0];
}

TEST_CASE("The first of equal maxima takes a pooling window's gradient") {
  Trial trial(0);
  const Tensor dy = trial.feed({{1, 1, 2, 1}, {10, 1}});
  max_pool2d(trial.feed({{1, 2, 3, 1}, {0, 5, 5, 5, 5, 5}}), {Slide{2}, Slide{2}});
  trial.expect(last_gradient(trial.graph(), dy), {{1, 2, 3, 1}, {0, 11, 0, 0, 0, 0}});
  trial.check(0);
}

TEST_CASE("A part of an op gives that box of the op's result") {
  Trial trial(2 * GENERATE(range(0, kTrials)));
  Graph& graph = trial.graph();
  const auto check_strip = [&](Tensor y) {
    const auto makes_y = [&](const Node& node) { return node.outputs[0] == y.id; };
    const Node node = *std::find_if(graph.nodes().begin(), graph.nodes().end(), makes_y);
    Box box = Box::whole(y.shape());
    for (int axis = 0; axis < y.rank(); ++axis) {
      box.origin[axis] = trial.pick(0, y.shape()[axis] - 1);
      box.extent[axis] = trial.pick(1, y.shape()[axis] - box.origin[axis]);
    }
    const Types inputs = graph.types(node.inputs);
    const IterationSpace space = node.op->space(inputs).value();
    Part part{Box::whole(space.extents())};
    for (int own = 0; own < y.rank(); ++own) {
      const int axis = space.outputs[0][own].axis;
      if (axis < 0) continue;
      part.box.origin[axis] = box.origin[own];
      part.box.extent[axis] = box.extent[own];
    }
    for (const Index first : part.box.origin) part.origin.push_back({first});
    Tensors parts = graph.tensors(node.inputs);
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i] = slice(parts[i], IterationSpace::box_of(space.inputs[i], inputs[i].shape, part.box));
    const OpPtr op = node.op->part(inputs, part);
    trial.expect(graph.add(op ? op : node.op, parts)[0] - slice(y, box), Array::zeros(box.extent));
  };
  const Dims shape{2, trial.pick(3, 12), trial.pick(3, 12), 5};
  const Tensor x = trial.input(shape).first;
  const Tensor narrow = trial.input(trial.narrowed(shape)).first;
  const Expr product = Expr::operand(0) * Expr::operand(1);
  check_strip(x * narrow);
  check_strip(
      reduce_fused("dot", {x, narrow}, {Reduction::Mean, trial.axes(4), {product}, {{Expr::operand(0)}}})[0]);
  check_strip(dropout(x, 0.5, shape.with(1, 1)));
  check_strip(iota(graph, 100));
  const Window window{Slide{3, trial.pick(1, 4), 1, 1, trial.pick(0, 2)}, Slide{2, trial.pick(1, 3), 2}};
  for (const bool is_max : {false, true}) {
    const Tensor y = is_max ? max_pool2d(x, window) : avg_pool2d(x, window);
    check_strip(last_gradient(graph, y));
    check_strip(y);
  }
  const Tensor ids = trial.feed(Array::of({30}, [&](const Dims&) { return trial.pick(0, 9); }), DType::Int32);
  const Tensor rows = lookup_rows(trial.input({6, 7}).first, ids, {2, 6, 10});
  check_strip(last_gradient(graph, rows));
  check_strip(rows);
  trial.check();
}

TEST_CASE("Lookups and scatter-adds hold when memory is short") {
  Trial trial(GENERATE(range(0, 12)));
  trial.plan().temporary_memory = 0.0001;
  const auto [table, tv] = trial.input({trial.pick(1, 300), trial.pick(1, 24)});
  const Array ids = Array::of({trial.pick(100, 400)},
                              [&, &tv = tv](const Dims&) { return trial.pick(0, tv.shape[0] - 1); });
  const auto row_of = [&](const Dims& i) { return i.with(0, static_cast<Index>(ids.at({i[0]}))); };
  const auto [dy, dv] = trial.input(tv.shape.with(0, ids.shape[0]));
  const Tensor rows = lookup_rows(table, trial.feed(ids, DType::Int32), {0, tv.shape[0], tv.shape[0]});
  Array sums = Array::zeros(tv.shape);
  dv.for_each([&, &dv = dv](const Dims& i) { sums.values[sums.position(row_of(i))] += dv.at(i); });
  trial.expect(last_gradient(trial.graph(), dy), sums);
  trial.expect(rows, Array::of(dv.shape, [&, &tv = tv](const Dims& i) { return tv.at(row_of(i)); }));
  trial.check();
}

TEST_CASE("A tied table serves a lookup and a product") {
  Trial trial(GENERATE(range(0, 12)));
  const Index factor = trial.pick(1, 3);
  const Array tv = trial.input({factor * 40, 24}).second;
  const Tensor table = trial.feed(tv);
  const Array ids = Array::of({2, 9}, [&](const Dims&) { return trial.pick(0, tv.shape[0] - 1); });
  trial.expect(tied_product(embedding(table, trial.feed(ids, DType::Int32), factor), table),
               Array::of({2, 9, tv.shape[0]}, [&](const Dims& i) {
                 const auto id = static_cast<Index>(ids.at(i.sub(0, 2)));
                 return total(Array::of({24}, [&](const Dims& c) {
                                return tv.at({id, c[0]}) * tv.at({i[2], c[0]});
                              }).values);
               }));
  trial.check();
}

TEST_CASE("A factor that does not divide the table is refused, with those that do") {
  Graph graph;
  const Tensor table = graph.input("table", {DType::Float32, {100, 8}});
  const Tensor ids = graph.input("ids", {DType::Int32, {3}});
  CHECK_THROWS_WITH(embedding(table, ids, 7), Contains("5 or 10") && Contains("105 rows"));
}

TEST_CASE("A dropout mask depends on the step, and not on the tiles or the implementation") {
  const auto masked = [](int seed, int steps, const Dims& noise_shape) {
    Trial trial(seed);
    trial.steps = steps;
    return trial.value_of(
        dropout(trial.feed(Array::of({100, 200}, [](const Dims&) { return 3; })), 0.25, noise_shape));
  };
  const Array y = masked(0, 1, {});
  const auto kept = std::count(y.values.begin(), y.values.end(), 4.0);
  CHECK(kept + std::count(y.values.begin(), y.values.end(), 0.0) == 20000);
  CHECK(std::abs(kept - 15000) < 4 * std::sqrt(20000 * 0.25 * 0.75));
  for (int seed = 1; seed < 6; ++seed) CHECK((masked(seed, 1, {}).values == y.values));
  CHECK((masked(0, 2, {}).values != y.values));
  for (const int seed : {1, 2}) {
    const Array shared = masked(seed, 1, {100, 1});
    CHECK((folded(shared, {1}, spread_of).values == Numbers(100, 0)));
    CHECK(spread_of(shared.values) > 0);
  }
}

}  // namespace
}  // namespace tilesim::kernels
