#include "kernels/layout/conversion.hpp"

namespace tilesim::kernels {
namespace {

using memory::Layout;

class ConvertCodelet : public tiles::Codelet {
 public:
  explicit ConvertCodelet(Layout layout) : layout_(layout) {}

  std::string name() const override {
    return std::string(kConversionPrefix) + (layout_ == Layout::Flat ? "Flat" : "Crouton");
  }
  Index instructions() const override { return 100; }

  /// Every vector of the chunks, padding included, is loaded, shuffled and stored. Both counts are assumed.
  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    constexpr Index kStartSlots = 30;
    constexpr Index kSlotsPerVector = 3;
    const TensorType& cell = shape.outputs[0];
    const Index vectors = ceil_div(stored_bytes(Layout::Crouton, cell.dtype, cell.shape),
                                   tile.vector.bytes * tile.vector.workers);
    return {slot_cycles(tile, static_cast<double>(kStartSlots + kSlotsPerVector * vectors))};
  }

  void run(const tiles::Vertex& vertex) const override {
    vertex.outputs[0].store(vertex.inputs[0].doubles());
  }

 private:
  Layout layout_;
};

class DenseCopy : public Op {
 public:
  std::string name() const override { return "copy"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return inputs; }
  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace::elementwise(inputs[0].shape, inputs);
  }
  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    return {builder.value_of(builder.copy(lowering.inputs[0], builder.spread(lowering.outputs[0])))};
  }
};

/// Chunks span the last three axes of an image, so only those of rank 4 are stored in them.
Layout layout_of(const ProgramBuilder& builder, const Value& value) {
  const bool chunked =
      value.shape().size() == 4 && !value.pieces().empty() && has_layout(builder, value, Layout::Crouton);
  return chunked ? Layout::Crouton : Layout::Flat;
}

Mapping image_mapping(ProgramBuilder& builder, const TensorType& type, Layout layout) {
  return layout == Layout::Flat ? builder.spread(type) : builder.spread(type, {2, 3});
}

bool is_result_of_last_step(ProgramBuilder& builder, VariableId id) {
  const std::vector<tiles::Step>& steps = builder.program().steps;
  const auto* set = steps.empty() ? nullptr : std::get_if<tiles::ComputeSet>(&steps.back().action);
  return set != nullptr && std::ranges::count(set->outputs, id) == 1 &&
         std::ranges::count(set->inputs, id) == 0;
}

}  // namespace

bool has_layout(const ProgramBuilder& builder, const Value& value, Layout layout) {
  return std::ranges::all_of(
      value.pieces(), [&](const Piece& piece) { return builder.variable(piece.variable).layout == layout; });
}

bool lies_in(const ProgramBuilder& builder, const Value& value, memory::Space space) {
  return std::ranges::all_of(
      value.pieces(), [&](const Piece& piece) { return builder.variable(piece.variable).space == space; });
}

Value convert(ProgramBuilder& builder, const Value& value, Layout layout) {
  if (has_layout(builder, value, layout)) return value;
  const Mapping mapping = image_mapping(builder, value.type(), layout);
  const std::vector<VariableId> inputs = builder.gather({{value, mapping}});
  const VariableId converted =
      builder.add_variable(std::string(name_of(layout)), value.dtype(), mapping, Category::Activations);
  builder.program().variables[converted].layout = layout;
  builder.compute(std::make_shared<ConvertCodelet>(layout), inputs, {converted});
  return builder.value_of(converted);
}

Value produce_in(ProgramBuilder& builder, const Value& result, Layout layout) {
  if (has_layout(builder, result, layout)) return result;
  const Piece* piece = result.sole_piece();
  const Grid image = Grid::single(result.shape());
  if (piece == nullptr || !piece->view.is_dense() || !is_result_of_last_step(builder, piece->variable) ||
      !builder.variable(piece->variable).mapping.grid.same_cells(image)) {
    return convert(builder, result, layout);
  }
  const tiles::Variable written = builder.variable(piece->variable);
  const VariableId stored =
      builder.add_variable("", written.dtype, {image, written.mapping.first_tile}, written.category);
  builder.program().variables[stored].layout = layout;
  builder.program().variables[piece->variable].alias_of = stored;
  return builder.value_of(stored);
}

VariableId add_on_tiles(ProgramBuilder& builder, std::string name, const TensorType& type, Layout layout) {
  const VariableId id =
      builder.add_variable("", type.dtype, image_mapping(builder, type, layout), Category::Activations);
  builder.program().variables[id].name = std::move(name);
  builder.program().variables[id].layout = layout;
  return id;
}

Value fill_tcm(ProgramBuilder& builder, const Value& value, std::string name) {
  const Layout layout = layout_of(builder, value);
  const bool is_weight = !value.pieces().empty() && builder.variable(value.pieces()[0].variable).persistent;
  const VariableId copy = builder.copy(value, image_mapping(builder, value.type(), layout),
                                       is_weight ? Category::ExchangeBuffers : Category::Activations);
  builder.program().variables[copy].name = std::move(name);
  builder.program().variables[copy].layout = layout;
  return builder.value_of(copy);
}

Value spill(ProgramBuilder& builder, const Value& value, std::string name) {
  const VariableId copy = builder.add_in_main_memory("", value.type(), Category::Activations);
  builder.program().variables[copy].name = std::move(name);
  builder.program().variables[copy].layout = layout_of(builder, value);
  builder.write(value, copy, Dims::filled(value.shape().size(), 0));
  return builder.value_of(copy);
}

OpPtr dense_copy() { return std::make_shared<DenseCopy>(); }

}  // namespace tilesim::kernels
