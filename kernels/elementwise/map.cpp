#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

class Map : public Op {
 public:
  bool works_on_croutons() const override { return !has_side_effects(); }
  Map(std::string name, MapResults results) : name_(std::move(name)), results_(std::move(results)) {}

  const MapResults& results() const { return results_; }
  std::string name() const override { return name_; }
  void describe(Fingerprint& print) const override { print.add(results_); }

  Types infer(const Types& inputs) const override {
    const Dims shape = common_shape(inputs);
    Types outputs;
    for (const MapResult& result : results_) {
      outputs.push_back({result.dtype, shape});
      if (result.overwrites >= 0 && inputs[result.overwrites] != outputs.back()) {
        refuse("{} cannot store {} in {}", name_, to_string(outputs.back()),
               to_string(inputs[result.overwrites]));
      }
    }
    return outputs;
  }

  Index flops(const Types& /*inputs*/, const Types& outputs) const override {
    return checked_mul(outputs.front().shape.product(), Formulas(formulas_of(results_)).operations());
  }

  Tensors gradient(const Backward& backward) const override {
    return map_gradient(name_, results_, backward);
  }

  bool has_side_effects() const override {
    return std::any_of(results_.begin(), results_.end(),
                       [](const MapResult& result) { return result.overwrites >= 0; });
  }

  std::optional<int> overwrites(int output) const override {
    if (results_[output].overwrites < 0) return std::nullopt;
    return results_[output].overwrites;
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace::elementwise(common_shape(inputs), inputs, static_cast<int>(results_.size()));
  }

  Values lower(const Lowering& lowering) const override {
    return lower_map(lowering.builder, name_, lowering.inputs, results_);
  }

 private:
  std::string name_;
  MapResults results_;
};

}  // namespace

Tensors map(const std::string& name, const Tensors& inputs, const MapResults& results) {
  return inputs.front().graph->add(std::make_shared<Map>(name, results), inputs);
}

Tensor map(const std::string& name, const Tensors& inputs, const Expr& formula) {
  return map(name, inputs, MapResults{{formula, inputs.front().dtype()}}).front();
}

OpPtr map_op(const std::string& name, MapResults results) {
  return std::make_shared<Map>(name, std::move(results));
}

const MapResults* map_results(const Op& op) {
  const auto* found = dynamic_cast<const Map*>(&op);
  return found != nullptr ? &found->results() : nullptr;
}

Tensor apply(Fn fn, const Tensors& inputs) {
  const FnInfo& info = info_of(fn);
  if (std::ssize(inputs) != info.arity)
    refuse("{} takes {} inputs, not {}", info.name, info.arity, inputs.size());
  const Tensor last = inputs.back();
  std::vector<Expr> operands;
  for (int i = 0; i < info.arity; ++i) {
    const bool is_condition = fn == Fn::Select && i == 0;
    if (!is_condition && inputs[i].dtype() != last.dtype()) {
      refuse("{} takes inputs of one type, not {} and {}; cast one", info.name, to_string(inputs[i].type()),
             to_string(last.type()));
    }
    operands.push_back(Expr::operand(i));
  }
  Expr formula(fn, operands);
  if (fn == Fn::Div && !is_float(last.dtype())) formula = call(Fn::Trunc, formula);
  return map(info.name, inputs, MapResults{{formula, gives_bool(fn) ? DType::Bool : last.dtype()}}).front();
}

Tensor cast(Tensor x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const Expr value = Expr::operand(0);
  return map("cast", {x}, MapResults{{dtype == DType::Bool ? call(Fn::NotEqual, value, 0) : value, dtype}})
      .front();
}

}  // namespace tilesim::kernels
