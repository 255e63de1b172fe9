#include "frontends/import/attention.hpp"

#include <cmath>

#include "frontends/import/indexing.hpp"
#include "kernels/attention/attention.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/product/product.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

/// With the weights as a tensor.
Attended attend_in_steps(Tensor query, Tensor key, Tensor value, const Attending& how) {
  const Dims shape{query.shape()[0], query.shape()[2], query.shape()[1], key.shape()[2]};
  const auto by_key_head = [&](Tensor x) {
    return reshape(x, {shape[0], key.shape()[1], -1, x.shape().back()});
  };
  Tensors operands{reshape(matmul(by_key_head(heads_first(query)), key, false, true), shape)};
  const auto read = [&](Tensor x) {
    operands.push_back(x);
    return Expr::operand(static_cast<int>(operands.size()) - 1);
  };
  Expr score = Expr::operand(0) * how.scale.value_or(1 / std::sqrt(static_cast<double>(key.shape()[3])));
  if (how.soft_cap != 0) score = how.soft_cap * call(Fn::Tanh, score / how.soft_cap);
  std::optional<Expr> visible;
  if (how.mask && how.mask.dtype() == DType::Bool) visible = read(how.mask);
  if (how.mask && !visible) score = score + read(how.mask);
  if (how.causal) {
    const Expr last = read(positions_along(*query.graph, shape, 2)) + static_cast<double>(how.first_position);
    const Expr is_earlier = call(Fn::LessEqual, read(positions_along(*query.graph, shape, 3)), last);
    visible = visible ? call(Fn::And, *visible, is_earlier) : is_earlier;
  }
  Tensor weights =
      softmax(map("scores", operands, visible ? select(*visible, score, how.hidden_score) : score));
  operands[0] = weights;
  if (visible && how.zeroes_hidden) weights = map("mask", operands, select(*visible, Expr::operand(0), 0));
  const Tensor output = matmul(by_key_head(dropout(weights, how.dropout)), value);
  return {heads_first(reshape(output, shape.with(3, value.shape()[3]))), weights};
}

}  // namespace

Attended attend(Tensor query, Tensor key, Tensor value, const Attending& how) {
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4 || key.shape().product() == 0 ||
      query.shape().product() == 0 || query.shape()[2] % key.shape()[1] != 0) {
    refuse("the query {} does not suit the key {} and the value {}", to_string(query.shape()),
           to_string(key.shape()), to_string(value.shape()));
  }
  if (how.gives_weights || (how.mask && how.zeroes_hidden)) return attend_in_steps(query, key, value, how);
  return {dot_product_attention(query, key, value,
                                {.scale = how.scale,
                                 .soft_cap = how.soft_cap,
                                 .mask = how.mask,
                                 .hidden_score = how.hidden_score,
                                 .band = how.causal ? Band::causal(how.first_position) : Band{},
                                 .dropout = how.dropout})};
}

}  // namespace tilesim::frontends
