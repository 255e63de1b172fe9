#include "kernels/reduce/partial.hpp"

#include "kernels/elementwise/alignment.hpp"
#include "kernels/reduce/codelet.hpp"

namespace tilesim::kernels {
namespace {

/// Reduces its own elements, and then combines that with the running totals, which are its last inputs.
class PartialReduction : public Op {
 public:
  PartialReduction(std::string name, FusedReduction own, MapResults combined)
      : name_(std::move(name)), own_(std::move(own)), combined_(std::move(combined)) {}

  std::string name() const override { return name_; }
  void describe(Fingerprint& print) const override { print.add(own_, combined_); }

  Types infer(const Types& inputs) const override {
    const Dims shape = reduced_shape(common_shape(inputs), own_.axes);
    Types outputs;
    for (const MapResult& result : combined_.empty() ? own_.results : combined_)
      outputs.push_back({result.dtype, shape});
    return outputs;
  }

  Values lower(const Lowering& lowering) const override {
    const auto running = lowering.inputs.end() - (combined_.empty() ? 0 : std::ssize(own_.terms));
    Values totals = lower_reduce(lowering.builder, name_, {lowering.inputs.begin(), running}, own_);
    if (combined_.empty()) return totals;
    totals.insert(totals.end(), running, lowering.inputs.end());
    return lower_map(lowering.builder, name_, totals, combined_);
  }

 private:
  std::string name_;
  FusedReduction own_;
  MapResults combined_;  ///< Empty for the first part.
};

}  // namespace

OpPtr partial_reduction(const std::string& name, const FusedReduction& fused, Index count, const Part& part) {
  const DType total_type = is_float(fused.results[0].dtype) ? DType::Float32 : fused.results[0].dtype;
  const bool is_mean = fused.reduction == Reduction::Mean;
  const int terms = static_cast<int>(fused.terms.size());
  FusedReduction own{is_mean ? Reduction::Sum : fused.reduction, fused.axes, fused.terms};
  MapResults combined;
  std::vector<Expr> totals;
  for (int term = 0; term < terms; ++term) {
    own.results.push_back({Expr::operand(term), total_type});
    const Expr total = call(combiner_of(own.reduction), Expr::operand(term), Expr::operand(terms + term));
    if (part.continues) combined.push_back({total, total_type});
    totals.push_back(is_mean ? total / static_cast<double>(count) : total);
  }
  if (part.finishes) {
    combined = fused.results;
    for (MapResult& result : combined) result.formula = substitute(result.formula, totals);
  }
  return std::make_shared<PartialReduction>(name, std::move(own), std::move(combined));
}

}  // namespace tilesim::kernels
