#include "kernels/gather/codelets.hpp"

namespace tilesim::kernels {
namespace {

// Published: PopLibs' estimate for a multi-slice vertex. A word is as many elements as a vector of float32.
constexpr double kSliceStartSlots = 30;
constexpr double kSlotsPerHit = 19;
constexpr double kSlotsPerMiss = 8;
constexpr double kCopySlotsPerWord = 2;
constexpr double kAddSlotsPerWord = 3;    // Assumed: one more load.
constexpr Index kSliceInstructions = 70;  // Assumed.

/// Costs take the ids to be uniform over the table.
double hit_share(const TablePart& part, Index cell_rows) {
  return static_cast<double>(cell_rows) / static_cast<double>(part.table_rows);
}

double words_in(Index columns, const tiles::TileSpec& tile) {
  return static_cast<double>(ceil_div(columns, vector_lanes(tile, memory::DType::Float32)));
}

double zeroing_slots(const memory::TensorType& cell, const tiles::TileSpec& tile) {
  return static_cast<double>(ceil_div(cell.bytes(), tile.vector.bytes * tile.vector.workers));
}

/// Calls visit(position among the ids, row within the cell) for each id whose row the cell holds.
template <typename Visit>
void for_each_hit(const TablePart& part, const tiles::Operand& ids, Index first_row, Index rows,
                  Visit visit) {
  Index position = 0;
  for (const double value : ids.doubles()) {
    auto id = static_cast<Index>(value);
    if (id < 0 && part.wrap_negative) id += part.table_rows;
    const Index row = id - part.first_row - first_row;
    if (row >= 0 && row < rows) visit(position, row);
    ++position;
  }
}

class LookupCodelet : public tiles::Codelet {
 public:
  explicit LookupCodelet(TablePart part) : part_(std::move(part)) {}

  std::string name() const override { return "lookup"; }
  Index instructions() const override { return kSliceInstructions; }

  /// The workers share out the ids.
  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const Dims& table = shape.inputs[0].shape;
    const auto ids = static_cast<double>(ceil_div(shape.inputs[1].shape[0], tile.vector.workers));
    const double share = hit_share(part_, table[0]);
    const double hit = kSlotsPerHit + kCopySlotsPerWord * words_in(table[1], tile);
    return {slot_cycles(tile, kSliceStartSlots + ids * (share * hit + (1 - share) * kSlotsPerMiss) +
                                  (1 - share) * zeroing_slots(shape.outputs[0], tile))};
  }

  void run(const tiles::Vertex& vertex) const override {
    const Box& cell = vertex.inputs[0].box;
    const Index columns = cell.extent[1];
    const std::vector<double> table = vertex.inputs[0].doubles();
    std::vector<double> rows(vertex.outputs[0].box.elements());
    for_each_hit(part_, vertex.inputs[1], cell.origin[0], cell.extent[0], [&](Index position, Index row) {
      std::copy_n(&table[row * columns], columns, &rows[position * columns]);
    });
    vertex.outputs[0].store(rows);
  }

 private:
  TablePart part_;
};

class ScatterAddCodelet : public tiles::Codelet {
 public:
  explicit ScatterAddCodelet(TablePart part) : part_(std::move(part)) {}

  std::string name() const override { return "scatter_add"; }
  Index instructions() const override { return kSliceInstructions; }

  /// The workers share out the rows, so that two never add to one. Each must therefore read every id.
  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    const Dims& cell = shape.outputs[0].shape;
    const auto ids = static_cast<double>(shape.inputs[1].shape[0]);
    const double share = hit_share(part_, ceil_div(cell[1], tile.vector.workers));
    const double hit = kSlotsPerHit + kAddSlotsPerWord * words_in(cell[2], tile);
    const double zeroing = shape.inputs.size() > 2 ? 0 : zeroing_slots(shape.outputs[0], tile);
    return {slot_cycles(tile, kSliceStartSlots + zeroing + ids * (share * hit + (1 - share) * kSlotsPerMiss)),
            0, whole_cycles(ids * hit_share(part_, cell[1])) * cell[2]};
  }

  void run(const tiles::Vertex& vertex) const override {
    const Box& cell = vertex.outputs[0].box;
    const Index columns = cell.extent[2];
    const std::vector<float> rows = vertex.inputs[0].floats();
    std::vector<float> table =
        vertex.inputs.size() > 2 ? vertex.inputs[2].floats() : std::vector<float>(cell.elements());
    const Index first_row = cell.origin[1] + part_.moved.at(vertex.replica, vertex.counters);
    for_each_hit(part_, vertex.inputs[1], first_row, cell.extent[1], [&](Index position, Index row) {
      for (Index c = 0; c < columns; ++c) table[row * columns + c] += rows[position * columns + c];
    });
    vertex.outputs[0].store(table);
  }

 private:
  TablePart part_;
};

}  // namespace

tiles::CodeletPtr lookup_codelet(const TablePart& part) { return std::make_shared<LookupCodelet>(part); }

tiles::CodeletPtr scatter_add_codelet(const TablePart& part) {
  return std::make_shared<ScatterAddCodelet>(part);
}

}  // namespace tilesim::kernels
