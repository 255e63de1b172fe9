#pragma once

#include "compiler/request.hpp"
#include "graph/rewrite.hpp"

// A quantised model is a float graph with conversions in it. A file brings its own, and a plan's are added
// here.
namespace tilesim::compiler {

/// Stores the weights that `readers` multiply by as codes, with a scale for each output channel. The host
/// works those out, unless the step changes the weight.
void quantise_kernels(const graph::RewriteJob& job, memory::DType codes,
                      const std::function<bool(const graph::Op&)>& readers);

/// Finds the ranges of tensors on the fed data. Without values any scale serves, since none changes a cost.
class Calibration {
 public:
  Calibration(const Request& request, bool values) : request_(request), values_(values) {}

  /// The largest magnitudes. The graph is the job's, or a changed copy.
  std::vector<double> ranges(const graph::RewriteJob& job, const graph::Graph& graph,
                             const std::vector<graph::TensorId>& tensors) const;

 private:
  const Request& request_;
  bool values_;
};

/// Makes a constant of each calibrated_scale().
void fix_scales(const graph::RewriteJob& job, const Calibration& calibration);

/// After fusion: stores as int8 the tensors that pass between ops which can take codes.
void quantise_activations(const graph::RewriteJob& job, const Calibration& calibration);

/// Lets products, element-wise ops, reductions, pooling, lookups and views work on codes. The conversions
/// that are left become element-wise ops, which fusion joins to what computes their inputs.
void absorb_conversions(const graph::RewriteJob& job);

}  // namespace tilesim::compiler
