#include "kernels/reduce/codelet.hpp"

#include <cmath>
#include <limits>

#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

// Published: PopLibs' estimates for its general reduction vertex, which walks along rows, and for its strided
// one, which adds whole vectors of outputs.
constexpr double kRowStartSlots = 33;
constexpr double kStridedStartSlots = 16;
constexpr double kSlotsPerOutputVector = 15;

double row_slots_per_vector(DType dtype, const tiles::VectorUnitSpec& unit) {
  if (bits_of(dtype) <= 16) return unit.reduce_slots_16;
  if (unit.reduce_bytes_per_cycle == 0) return 1;
  return static_cast<double>(unit.bytes * unit.workers) / unit.issue_cycles / unit.reduce_bytes_per_cycle;
}

/// The trailing axes that are all reduced or all kept, as one run of elements.
struct Run {
  int first_axis = 0;
  Index length = 1;
  bool reduced = false;
};

Run innermost_run(const Dims& extent, const Dims& output) {
  Run run{extent.size()};
  for (; run.first_axis > 0; --run.first_axis) {
    const int axis = run.first_axis - 1;
    if (extent[axis] == 1) continue;
    if (run.length > 1 && run.reduced != (output[axis] == 1)) break;
    run.reduced = output[axis] == 1;
    run.length *= extent[axis];
  }
  return run;
}

template <typename Number, typename Combine>
std::vector<Number> fold_with(const std::vector<Number>& values, const Dims& extent, const Dims& output,
                              double neutral, Combine combine) {
  // A tile has many accumulators, so its error grows more slowly than that of one float.
  std::vector<double> totals(output.product(), neutral);
  const Run run = innermost_run(extent, output);
  const Dims outer = extent.sub(0, run.first_axis);
  const Dims strides = output.strides();
  Dims index = Dims::filled(outer.size(), 0);
  const Number* from = values.data();
  do {
    double* to = totals.data();
    for (int axis = 0; axis < outer.size(); ++axis) to += output[axis] == 1 ? 0 : index[axis] * strides[axis];
    if (run.reduced) {
      double total = *to;
      for (Index i = 0; i < run.length; ++i) total = combine(total, from[i]);
      *to = total;
    } else {
      for (Index i = 0; i < run.length; ++i) to[i] = combine(to[i], from[i]);
    }
    from += run.length;
  } while (advance(index, outer));
  return {totals.begin(), totals.end()};
}

template <typename Number>
std::vector<Number> fold(Fn combine, const std::vector<Number>& values, const Dims& extent,
                         const Dims& output) {
  const auto with = [&](auto function) {
    return fold_with(values, extent, output, neutral_element(combine), function);
  };
  switch (combine) {
    case Fn::Add: return with([](double a, double b) { return a + b; });
    case Fn::Mul: return with([](double a, double b) { return a * b; });
    case Fn::Min: return with([](double a, double b) { return a < b || std::isnan(a) ? a : b; });
    default: return with([](double a, double b) { return a > b || std::isnan(a) ? a : b; });
  }
}

class ReduceCodelet : public tiles::Codelet {
 public:
  ReduceCodelet(const std::string& name, ReduceStage stage, Fn combine, const std::vector<Expr>& terms,
                const std::vector<Expr>& results)
      : stage_(stage), combine_(combine), term_count_(std::ssize(terms)), terms_(terms), results_(results) {
    name_ = fmt::format("{}<{}, {} ops>", name, stage == ReduceStage::Local ? "local" : "partials",
                        terms_.operations() + term_count_ + results_.operations());
  }

  std::string name() const override { return name_; }

  Index instructions() const override {
    constexpr Index kFrame = 90;  // Assumed: sharing out the work, and both forms of the loop.
    return kFrame + 2 * whole_cycles(terms_.slots(DType::Float32) + results_.slots(DType::Float32));
  }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const Dims& output = shape.outputs.front().shape;
    Dims extent = output;
    for (const TensorType& input : shape.inputs) extent = broadcast_shapes(extent, input.shape);
    const Index outputs = output.product();
    const Index result_vectors =
        ceil_div(ceil_div(outputs, tile.vector.workers), vector_lanes(tile, DType::Float32));
    const double finishing =
        static_cast<double>(result_vectors) * results_.slots(DType::Float32, tile.vector);
    return {slot_cycles(tile, folding_slots(shape, extent, tile) + finishing), 0,
            extent.product() * (terms_.operations() + term_count_) + outputs * results_.operations()};
  }

  void run(const tiles::Vertex& vertex) const override {
    needs_doubles(vertex) ? run_as<double>(vertex) : run_as<float>(vertex);
  }

 private:
  /// Workers take whole outputs or share each one, whichever is faster.
  double folding_slots(const tiles::VertexShape& shape, const Dims& extent,
                       const tiles::TileSpec& tile) const {
    const Index elements = extent.product();
    const Index outputs = shape.outputs.front().shape.product();
    const Index depth = elements / outputs;
    const Index workers = tile.vector.workers;
    const DType dtype = working_type(shape, elements);
    const Index lanes = vector_lanes(tile, dtype);
    const auto loads = std::count_if(shape.inputs.begin(), shape.inputs.end(), [&](const TensorType& cell) {
      return cell.shape.product() == elements;
    });
    const double step =
        std::max<double>(loads, terms_.slots(dtype, tile.vector) + static_cast<double>(term_count_) +
                                    conversion_slots(shape, elements, tile.vector));
    const auto slots = [](Index items, double each, Index steps, double per_step) {
      return static_cast<double>(items) * (each + static_cast<double>(steps) * per_step);
    };
    const Run run = innermost_run(extent, shape.outputs.front().shape);
    if (run.reduced && stage_ == ReduceStage::Local) {
      const double row_step = std::max(step, row_slots_per_vector(dtype, tile.vector));
      const double combining = static_cast<double>(tile.vector.combine_cycles) / tile.vector.issue_cycles;
      const double row = tile.vector.row_slots;
      double fewest = slots(outputs, row, ceil_div(ceil_div(depth, lanes), workers), row_step) + combining;
      // A wide vector holds a part of several rows, and sums across the lanes of all at once.
      for (Index rows = 1; rows <= std::min(rows_in_vector(tile), lanes); rows *= 2)
        fewest = std::min(
            fewest, slots(ceil_div(outputs, workers * rows), row, ceil_div(depth, lanes / rows), row_step));
      return kRowStartSlots + fewest;
    }
    // Partials land so that neighbouring outputs lie side by side.
    const Index width = stage_ == ReduceStage::Partials ? outputs : run.length;
    const Index vectors = outputs / width * ceil_div(width, lanes);
    const Index steps = ceil_div(depth, std::clamp<Index>(lanes / width, 1, rows_in_vector(tile)));
    return kStridedStartSlots +
           std::min(slots(ceil_div(vectors, workers), kSlotsPerOutputVector, steps, step),
                    slots(vectors, kSlotsPerOutputVector, ceil_div(steps, workers) + workers, step));
  }

  template <typename Number>
  void run_as(const tiles::Vertex& vertex) const {
    const Dims& output = vertex.outputs.front().box.extent;
    Dims extent = output;
    for (const tiles::Operand& input : vertex.inputs) extent = broadcast_shapes(extent, input.box.extent);
    auto terms = terms_.evaluate(load_broadcast<Number>(vertex.inputs, extent), extent.product());
    for (std::vector<Number>& term : terms) term = fold(combine_, term, extent, output);
    const auto results = results_.evaluate(terms, output.product());
    for (std::size_t i = 0; i < results.size(); ++i) vertex.outputs[i].store(results[i]);
  }

  ReduceStage stage_;
  Fn combine_;
  Index term_count_;
  Formulas terms_;
  Formulas results_;
  std::string name_;
};

}  // namespace

tiles::CodeletPtr reduce_codelet(const std::string& name, ReduceStage stage, Fn combine,
                                 const std::vector<Expr>& terms, const std::vector<Expr>& results) {
  return std::make_shared<ReduceCodelet>(name, stage, combine, terms, results);
}

double neutral_element(Fn combine) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combine) {
    case Fn::Add: return 0;
    case Fn::Mul: return 1;
    case Fn::Min: return kInfinity;
    default: return -kInfinity;
  }
}

Fn combiner_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum:
    case Reduction::Mean: return Fn::Add;
    case Reduction::Product: return Fn::Mul;
    case Reduction::Min:
    case Reduction::All: return Fn::Min;
    default: return Fn::Max;
  }
}

}  // namespace tilesim::kernels
