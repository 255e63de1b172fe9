#include "sim/validate/baseline.hpp"

#include <numeric>

#include "graph/op.hpp"
#include "sim/validate/folds.hpp"
#include "sim/validate/least_error.hpp"

namespace tilesim::sim {
namespace {

/// Each is scaled to at most 1 over the rows, so that the solver sees unknowns of one size.
std::vector<std::vector<double>> scaled_terms(const std::vector<traces::Prediction>& rows) {
  std::vector<double> largest;
  for (const traces::Prediction& row : rows) {
    largest.resize(row.baseline_terms.size());
    for (std::size_t term = 0; term < largest.size(); ++term)
      largest[term] = std::max(largest[term], row.baseline_terms[term]);
  }
  std::vector<std::vector<double>> scaled;
  for (const traces::Prediction& row : rows) {
    std::vector<double>& terms = scaled.emplace_back(row.baseline_terms);
    for (std::size_t term = 0; term < terms.size(); ++term)
      terms[term] /= largest[term] > 0 ? largest[term] : 1;
  }
  return scaled;
}

}  // namespace

std::vector<double> baseline_terms(const compiler::Model& model, const tiles::Target& target) {
  const graph::Graph& graph = model.graph;
  double at_peak = 0;
  double bytes = 0;
  double ops = 0;
  for (const graph::Node& node : graph.nodes()) {
    if (node.op->is_view()) continue;
    const graph::Types inputs = graph.types(node.inputs);
    const graph::Types outputs = graph.types(node.outputs);
    for (const graph::Types* types : {&inputs, &outputs}) {
      for (const memory::TensorType& type : *types) bytes += static_cast<double>(type.bytes());
    }
    ++ops;
    if (inputs.empty()) continue;
    const double peak = peak_macs_per_cycle(target.tiles, inputs[0].dtype, model.plan.partials);
    at_peak += static_cast<double>(node.op->flops(inputs, outputs)) / (2 * peak * target.tiles.count);
  }
  const auto turns = static_cast<double>(model.plan.micro_batches);
  return {turns * at_peak, turns * bytes / target.tiles.count, turns * ops, 1};
}

void fit_baseline(std::vector<traces::Prediction>& rows, const std::vector<int>& folds) {
  constexpr Range kFactor{0, 1e6};
  const std::vector<std::vector<double>> terms = scaled_terms(rows);
  const std::size_t count = terms.front().size();
  for (int fold = 0; fold < kFolds; ++fold) {
    LinearErrors problem{.at = std::vector<double>(count), .slopes = std::vector<std::vector<double>>(count)};
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (folds[row] == fold) continue;
      problem.errors.push_back(-1);
      problem.weights.push_back(1);
      for (std::size_t term = 0; term < count; ++term) problem.slopes[term].push_back(terms[row][term]);
    }
    if (problem.errors.empty()) continue;
    const std::vector<double> factors = least_absolute_error(problem, std::vector(count, kFactor));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (folds[row] == fold)
        rows[row].baseline_error =
            std::inner_product(factors.begin(), factors.end(), terms[row].begin(), -1.0);
    }
  }
}

}  // namespace tilesim::sim
