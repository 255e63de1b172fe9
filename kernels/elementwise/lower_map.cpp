#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

class MapCodelet : public tiles::Codelet {
 public:
  MapCodelet(const std::string& name, const std::vector<Expr>& formulas, DType dtype)
      : formulas_(formulas),
        name_(fmt::format("{}<{}, {} ops>", name, name_of(dtype), formulas_.operations())),
        dtype_(dtype) {}

  std::string name() const override { return name_; }

  Index instructions() const override {
    constexpr Index kFrame = 40;  // Assumed: sharing out the work, the loop, and its ragged end.
    return kFrame + 2 * whole_cycles(formulas_.slots(dtype_));
  }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    constexpr double kStartSlots = 28;  // Published: PopLibs' binary vertex, 11 clocks and 26 slots.
    return {slot_cycles(tile, kStartSlots + loop_slots(formulas_, shape, tile)), 0,
            shape.outputs.front().shape.product() * formulas_.operations()};
  }

  bool works_in_place() const override { return true; }

  void run(const tiles::Vertex& vertex) const override {
    needs_doubles(vertex) ? run_as<double>(vertex) : run_as<float>(vertex);
  }

 private:
  template <typename Number>
  void run_as(const tiles::Vertex& vertex) const {
    const Dims& extent = vertex.outputs.front().box.extent;
    const auto results = formulas_.evaluate(load_broadcast<Number>(vertex.inputs, extent), extent.product());
    for (std::size_t i = 0; i < results.size(); ++i) vertex.outputs[i].store(results[i]);
  }

  Formulas formulas_;
  std::string name_;
  DType dtype_;
};

Frame frame_of_overwritten(ProgramBuilder& builder, const Value& value) {
  const std::optional<Frame> frame = builder.frame_of(value);
  ensure(frame.has_value(), "an op that works in place overwrites all of one variable");
  return *frame;
}

/// The frame of the first overwritten input that has one. Those that have no place yet take it.
std::optional<Frame> frame_in_place(ProgramBuilder& builder, const Values& inputs, const Values& operands,
                                    const MapResults& results) {
  Values unplaced;
  std::optional<Frame> frame;
  for (const MapResult& result : results) {
    if (result.overwrites < 0) continue;
    const Value& target = inputs[result.overwrites];
    if (builder.is_unplaced(target)) {
      unplaced.push_back(target);
    } else if (!frame) {
      frame = frame_of_overwritten(builder, target);
    }
  }
  for (const Value& target : unplaced) {
    if (!frame) frame = choose_frame(builder, target.type(), operands);
    builder.place(frame->enter(target).value_or(target), frame->mapping);
  }
  return frame;
}

/// Whether a codelet that works in the frame can write straight into the target.
bool lies_in(const ProgramBuilder& builder, const Frame& frame, const Value& target) {
  const std::optional<Value> entered = frame.enter(target);
  return entered && entered->sole_piece()->view.is_dense() &&
         builder.variable(entered->sole_piece()->variable).mapping == frame.mapping;
}

void write_back(ProgramBuilder& builder, const Value& result, const Value& target) {
  const Frame home = frame_of_overwritten(builder, target);
  const Dims& shape = home.mapping.shape();
  builder.write(builder.reshape(result.transposed(home.order), shape), target.sole_piece()->variable,
                Dims::filled(shape.size(), 0));
}

/// The input that the only result stores unchanged in a placed target. That takes an exchange, but no
/// codelet.
const Value* assigned_value(const ProgramBuilder& builder, const Values& inputs, const MapResults& results) {
  const MapResult& result = results.front();
  if (results.size() > 1 || result.overwrites < 0 || result.formula.node().fn != Fn::Operand) return nullptr;
  const Value& value = inputs[static_cast<std::size_t>(result.formula.node().value)];
  const Value& target = inputs[result.overwrites];
  if (value.type() != target.type() || builder.is_unplaced(target)) return nullptr;
  const bool reads_target =
      std::ranges::count(value.pieces(), target.sole_piece()->variable, &Piece::variable) > 0;
  return reads_target ? nullptr : &value;
}

}  // namespace

Values lower_map(ProgramBuilder& builder, const std::string& name, const Values& inputs,
                 const MapResults& results) {
  if (const Value* value = assigned_value(builder, inputs, results)) {
    write_back(builder, *value, inputs[results.front().overwrites]);
    return {inputs[results.front().overwrites]};
  }
  const TensorType type{results.front().dtype, common_shape(types_of(inputs))};
  std::vector<Expr> formulas = formulas_of(results);
  const Values operands = select_operands(inputs, type.shape, formulas);
  const std::optional<Frame> in_place = frame_in_place(builder, inputs, operands, results);
  const Frame frame = in_place ? *in_place : choose_frame(builder, type, operands);
  const std::vector<VariableId> sources = gather_in_frame(builder, frame, operands);

  std::vector<VariableId> outputs;
  for (const MapResult& result : results) {
    const bool direct = result.overwrites >= 0 && lies_in(builder, frame, inputs[result.overwrites]);
    outputs.push_back(direct
                          ? inputs[result.overwrites].sole_piece()->variable
                          : builder.add_variable(name, result.dtype, frame.mapping, Category::Activations));
  }
  builder.compute(std::make_shared<MapCodelet>(name, formulas, type.dtype), sources, outputs);

  Values values;
  for (std::size_t i = 0; i < results.size(); ++i) {
    values.push_back(frame.leave(builder.value_of(outputs[i])));
    if (results[i].overwrites < 0) continue;
    const Value& target = inputs[results[i].overwrites];
    if (outputs[i] != target.sole_piece()->variable) write_back(builder, values.back(), target);
    values.back() = target;
  }
  return values;
}

}  // namespace tilesim::kernels
