#include "kernels/softmax/running.hpp"

#include <limits>

#include "graph/program_builder.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {

double running_softmax_slots(const tiles::VectorUnitSpec& unit) {
  constexpr double kMaxSubtractAndAdd = 3;
  return kMaxSubtractAndAdd + unit.slots_32.exp;
}

RunningSoftmax lower_running_softmax(ProgramBuilder& builder, const Value& scores, DType weight_type,
                                     const Values& earlier, bool finishes) {
  const Expr a = Expr::operand(0);
  const Expr b = Expr::operand(1);
  const int first_tile = builder.next_tile();
  const auto along_rows = [&](const char* name, Reduction reduction, const Value& x, const Expr& result) {
    // Every block leaves its statistics where the first did.
    builder.next_tile() = first_tile;
    return lower_reduce(builder, name, {x}, {reduction, {x.shape().size() - 1}, {a}, {{result}}})[0];
  };
  RunningSoftmax running;
  // A finite maximum keeps a row of hidden scores from giving infinity less infinity.
  Value maximum = along_rows("softmax_max", Reduction::Max, scores,
                             call(Fn::Max, a, std::numeric_limits<float>::lowest()));
  if (!earlier.empty()) {
    const Expr larger = call(Fn::Max, a, b);
    const Values raised =
        lower_map(builder, "softmax_rescale", {earlier[0], maximum}, {{larger}, {call(Fn::Exp, a - larger)}});
    maximum = raised[0];
    running.rescale = raised[1];
  }
  running.weights =
      lower_map(builder, "softmax_exp", {scores, maximum}, {{call(Fn::Exp, a - b), weight_type}})[0];

  Values terms{along_rows("softmax_sum", Reduction::Sum, running.weights, a), maximum};
  Expr sum = a;
  if (running.rescale) {
    terms.insert(terms.end(), {earlier[1], *running.rescale});
    sum = sum + Expr::operand(2) * Expr::operand(3);
  }
  if (!finishes) {
    running.statistics = {maximum,
                          running.rescale ? lower_map(builder, "softmax_add", terms, {{sum}})[0] : terms[0]};
    return running;
  }
  // The largest score's weight is 1, so only an empty row's sum is less.
  sum = call(Fn::Max, sum, 1);
  const Values last =
      lower_map(builder, "softmax_finish", terms, {{call(Fn::Reciprocal, sum)}, {b + call(Fn::Log, sum)}});
  running.inverse_sum = last[0];
  running.log_sum = last[1];
  return running;
}

}  // namespace tilesim::kernels
