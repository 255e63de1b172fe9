#include "kernels/product/product.hpp"
#include "kernels/product/product_op.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Tensor swap_last_axes(Tensor x) {
  Dims order = Dims::iota(x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return transpose(x, order);
}

/// [..., m, k] x [..., k, n] with equal leading axes, or with b a single matrix.
class MatMul : public ProductOp {
 public:
  std::string name() const override { return "matmul"; }

  Tensors gradient(const Backward& pass) const override {
    const Tensor a = pass.inputs[0];
    const Tensor b = pass.inputs[1];
    const Tensor dy = pass.output_gradients[0];
    const auto as_in_b = [&](Tensor x) { return b.rank() == 2 ? reshape(x, {-1, x.shape().back()}) : x; };
    return {pass.wanted[0] ? matmul(dy, b, false, true) : Tensor{},
            pass.wanted[1] ? matmul(as_in_b(a), as_in_b(dy), true) : Tensor{}};
  }

 private:
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<MatMul>(*this); }

  Dims output_shape(const Dims& a, const Dims& b) const override { return a.with(a.size() - 1, b.back()); }

  Canonical canonical(const Value& a, const Value& b, const Reshaper& reshape) const override {
    const Index depth = a.shape().back();
    const Index groups = b.shape().sub(0, b.shape().size() - 2).product();
    const Index rows = a.shape().sub(0, a.shape().size() - 1).product() / groups;
    return {reshape(a, {groups, rows, 1, 1, depth}).transposed({1, 2, 3, 0, 4}),
            reshape(b, {groups, 1, 1, depth, b.shape().back()}).transposed({1, 2, 3, 0, 4}),
            {},
            {3, 0, 1, 2, 4},
            b.shape().size() > 2};
  }

  void map_operands(const Dims& a, const Dims& b, IterationSpace& space) const override {
    const int last = a.size() - 1;
    const IndexMap depth{a.size()};
    space.axes.push_back({a.back(), IterationAxis::Kind::Reduction});
    const OperandMap& y = space.outputs[0];
    (space.inputs[0] = y)[last] = depth;
    (space.inputs[1] = OperandMap(y.end() - b.size(), y.end()))[b.size() - 2] = depth;
  }
};

}  // namespace

Tensor matmul(Tensor a, Tensor b, bool transpose_a, bool transpose_b) {
  const auto operands = [&, a_shape = a.shape(), b_shape = b.shape()] {
    return fmt::format("{}{} and {}{}", to_string(a_shape), transpose_a ? " transposed" : "",
                       to_string(b_shape), transpose_b ? " transposed" : "");
  };
  if (a.rank() < 2 || b.rank() < 2) refuse("a matrix product needs two axes or more, and got {}", operands());
  if (transpose_a) a = swap_last_axes(a);
  if (transpose_b) b = swap_last_axes(b);
  const Dims a_matrix = a.shape().sub(a.rank() - 2, a.rank());
  const Dims b_matrix = b.shape().sub(b.rank() - 2, b.rank());
  if (a_matrix[1] != b_matrix[0])
    refuse("cannot multiply {}: {} columns meet {} rows", operands(), a_matrix[1], b_matrix[0]);
  const Dims b_leading = b.shape().sub(0, b.rank() - 2);
  const Dims leading = broadcast_shapes(a.shape().sub(0, a.rank() - 2), b_leading);
  if (a.shape().product() == 0 || b.shape().product() == 0) {
    return fill(*a.graph, {a.dtype(), leading.joined({a_matrix[0], b_matrix[1]})}, 0);
  }
  b = b_leading.product() == 1 ? reshape(b, b_matrix) : broadcast_to(b, leading.joined(b_matrix));
  return emit<MatMul>({broadcast_to(a, leading.joined(a_matrix)), b});
}

std::vector<Variant> plan_matrix_product(const TensorType& a, const TensorType& b, const Planning& planning) {
  return MatMul().variants({planning.target, planning.options, {a, b}, {}});
}

Value lower_matrix_product(const Lowering& lowering, const Value& a, const Value& b, const Variant& variant) {
  const MatMul op;
  const Values inputs{a, b};
  return op.lower({lowering.builder, lowering.options, inputs, op.infer({a.type(), b.type()}), &variant})
      .front();
}

}  // namespace tilesim::kernels
