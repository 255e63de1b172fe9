#include <cmath>

#include "compiler/passes/fusion/fusion.hpp"
#include "compiler/passes/fusion/overwritten.hpp"
#include "compiler/passes/quantisation/families.hpp"
#include "compiler/passes/quantisation/quantisation.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/product/product_op.hpp"
#include "kernels/quantise/quantise.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

/// Stands for the range of a mask that holds infinities.
constexpr double kRangeOfMasks = 1e9;

const ProductOp* as_product(const Node& node) { return dynamic_cast<const ProductOp*>(node.op.get()); }

bool is_wide_float(const TensorInfo& info) {
  return is_float(info.type.dtype) && !is_narrow(info.type.dtype);
}

/// Whether its result may hold hidden scores, beside which the others would all get one code.
bool may_mask(const Node& node) {
  const ProductOp* product = as_product(node);
  return product == nullptr || node.inputs.size() > 2 ||
         (product->epilogue() && Formulas({*product->epilogue()}).compares());
}

struct Family {
  std::vector<TensorId> sources;
  bool stays_float = false;
  bool has_activations = false;
  bool is_table = false;
  bool feeds_softmax = false;
  bool may_be_masked = false;

  bool is_quantised() const {
    return !stays_float && (has_activations || is_table) && !(feeds_softmax && may_be_masked);
  }
};

std::vector<Family> survey(const RewriteJob& job, Families& families) {
  const Graph& graph = job.graph;
  std::vector<Family> all(graph.tensor_count());
  const std::vector<bool> overwritten = find_overwritten(graph, false);
  std::vector<bool> seen(graph.tensor_count());
  for (const TensorId id : job.kept) all[families[graph.current(id)]].stays_float = true;
  for (const Node& node : graph.nodes()) {
    const FusedReduction* reduction = fused_reduction(*node.op);
    const bool computes =
        (map_results(*node.op) != nullptr || as_product(node) != nullptr) && !node.op->has_side_effects();
    const bool passes = families.joins(node) && (node.op->name() != "pad" || pads_with_zeros(*node.op));
    for (const TensorId id : node.inputs) {
      Family& family = all[families[id]];
      const TensorInfo& info = graph.info(id);
      family.stays_float |= !is_wide_float(info) || overwritten[id] || info.role == Role::State ||
                            !(computes || passes || reduction != nullptr);
      family.feeds_softmax |= reduction != nullptr && reduction->reduction == Reduction::Max;
      family.is_table |= node.op->name() == "lookup";
      family.has_activations |= info.role == Role::Input;
      if (info.role != Role::Result && !seen[id]) family.sources.push_back(id);
      seen[id] = true;
    }
    if (families.joins(node)) continue;
    for (const TensorId id : node.outputs) {
      Family& family = all[families[id]];
      family.sources.push_back(id);
      // Statistics are few, and need their digits.
      family.stays_float |= !is_wide_float(graph.info(id)) || !(computes || node.op->is_view());
      family.has_activations |= computes;
      family.may_be_masked |= may_mask(node);
    }
  }
  return all;
}

}  // namespace

std::vector<double> Calibration::ranges(const RewriteJob& job, const Graph& graph,
                                        const std::vector<TensorId>& tensors) const {
  constexpr double kAnyRange = 3;
  if (!values_ || tensors.empty()) return std::vector(tensors.size(), kAnyRange);
  if (!request_.measure) {
    refuse(
        "values in int8 or int4 need the ranges of tensors on the fed data, which only a single run of one "
        "replica and one "
        "micro-batch finds, without training; leave out the values, or choose a float type");
  }
  // The host has not yet worked out the folded weights.
  Graph whole = graph;
  const Precomputed& precomputed = job.log.precomputed;
  const auto unfolded = [&](TensorId id) {
    return precomputed.weights.contains(id) ? precomputed.weights.at(id) : id;
  };
  std::vector<Node> nodes = precomputed.nodes;
  nodes.insert(nodes.end(), graph.nodes().begin(), graph.nodes().end());
  std::vector<bool> computed(graph.tensor_count());
  whole.nodes().clear();
  for (Node& node : nodes) {
    if (!node.outputs.empty() && computed[node.outputs[0]]) continue;
    for (const TensorId id : node.outputs) computed[id] = true;
    std::ranges::transform(node.inputs, node.inputs.begin(), unfolded);
    whole.nodes().push_back(std::move(node));
  }
  std::vector<TensorId> measured = tensors;
  std::ranges::transform(measured, measured.begin(), unfolded);
  return request_.measure(std::move(whole), measured);
}

void fix_scales(const RewriteJob& job, const Calibration& calibration) {
  Graph& graph = job.graph;
  std::vector<TensorId> scales;
  for (const Node& node : graph.nodes()) {
    if (calibrated_codes(*node.op)) scales.push_back(node.outputs[0]);
  }
  if (scales.empty()) return;
  Graph finding = graph;
  finding.rewrite([&](const Node& node) -> std::optional<Tensors> {
    const std::optional<DType> codes = calibrated_codes(*node.op);
    if (!codes) return std::nullopt;
    const Tensor x = finding.tensor(node.inputs[0]);
    return Tensors{reshape(fitting_scale(x, Dims::iota(x.rank()), *codes), {})};
  });
  const std::vector<double> found = calibration.ranges(job, finding, ids_of(finding.tensors(scales)));
  auto next = found.begin();
  graph.rewrite([&](const Node& node) {
    return calibrated_codes(*node.op) ? std::optional(Tensors{graph.scalar(*next++, DType::Float32)})
                                      : std::nullopt;
  });
}

void quantise_activations(const RewriteJob& job, const Calibration& calibration) {
  Graph& graph = job.graph;
  Families families(graph, true);
  const std::vector<Family> all = survey(job, families);
  // Each tensor that is converted, with the number of its scale. A product converts what reaches it as
  // floats.
  std::map<TensorId, std::size_t> stored;
  std::map<TensorId, std::size_t> multiplied;
  for (std::size_t family = 0; family < all.size(); ++family) {
    if (!all[family].is_quantised()) continue;
    for (const TensorId id : all[family].sources) stored[id] = family;
  }
  std::vector<bool> is_widened(graph.tensor_count());
  for (const Node& node : graph.nodes()) {
    if (Conversion::of(graph, node)) is_widened[node.outputs[0]] = true;
    if (as_product(node) == nullptr || as_product(node)->decoding().widening) continue;
    for (const TensorId id : {node.inputs[0], node.inputs[1]}) {
      if (!all[families[id]].is_quantised() && is_wide_float(graph.info(id)) && !is_widened[id])
        multiplied[id] = all.size() + id;
    }
  }
  std::vector<std::pair<TensorId, std::size_t>> converted(stored.begin(), stored.end());
  converted.insert(converted.end(), multiplied.begin(), multiplied.end());
  std::vector<TensorId> measured;
  for (const auto& entry : converted) measured.push_back(entry.first);
  const std::vector<double> ranges = calibration.ranges(job, graph, measured);
  std::map<std::size_t, double> largest;
  for (std::size_t at = 0; at < ranges.size(); ++at) {
    double& range = largest[converted[at].second];
    range = std::max(range, std::isfinite(ranges[at]) ? ranges[at] : kRangeOfMasks);
  }

  std::map<TensorId, TensorId> replaced;
  std::vector<TensorId> steady;
  const std::vector<bool> overwritten = find_overwritten(graph, false);
  const auto through_codes = [&](TensorId id, std::size_t scale) {
    if (replaced.contains(id)) return replaced[id];
    const Tensor x = graph.tensor(id);
    const Scaling scaling{graph.scalar(
        (largest[scale] > 0 ? largest[scale] : 1) / range_of(DType::Int8).highest, DType::Float32)};
    const Tensor codes = quantise(x, scaling, DType::Int8);
    if ((x.info().role == Role::Weight || x.info().role == Role::Constant) && !overwritten[id]) {
      codes.info().name = x.info().name;
      steady.push_back(codes.id);
    }
    return replaced[id] = dequantise(codes, scaling, x.dtype()).id;
  };
  const Origin before = graph.origin;
  for (Node& node : std::exchange(graph.nodes(), {})) {
    graph.origin = node.origin;
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      TensorId& id = node.inputs[input];
      const auto& wanted =
          input < 2 && as_product(node) != nullptr && multiplied.contains(id) ? multiplied : stored;
      if (wanted.contains(id)) id = through_codes(id, wanted.at(id));
    }
    const std::vector<TensorId> outputs = node.outputs;
    graph.nodes().push_back(std::move(node));
    for (const TensorId id : outputs) {
      if (stored.contains(id)) through_codes(id, stored.at(id));
    }
  }
  graph.origin = before;
  std::vector<bool> held(graph.tensor_count());
  for (const TensorId id : steady) held[id] = true;
  hold_in_weights(job, held);
}

}  // namespace tilesim::compiler
