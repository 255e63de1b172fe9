#pragma once

#include <span>
#include <vector>

#include "kernels/elementwise/expr.hpp"
#include "tiles/codelet.hpp"

namespace tilesim::kernels {

/// Formulas compiled to one list of instructions, in which equal subexpressions are shared.
class Formulas {
 public:
  explicit Formulas(const std::vector<Expr>& results);

  /// Each result for `count` elements. An operand holds that many, or one that stands for all.
  template <typename Number>
  std::vector<std::vector<Number>> evaluate(const std::vector<std::vector<Number>>& operands,
                                            Index count) const;

  bool reads(int operand) const;
  /// Functions applied for each element.
  Index operations() const;
  /// Whether any of them gives a truth value, which the last bit of an operand may decide.
  bool compares() const;
  /// Of arithmetic, for one vector of `dtype`. The default unit serves for the length of code.
  double slots(memory::DType dtype, const tiles::VectorUnitSpec& unit = {}) const;
  /// Equal for formulas that compute the same in the same way.
  std::string text() const;

 private:
  struct Instruction {
    Fn fn = Fn::Constant;
    double value = 0;
    std::array<int, 3> arguments{};  ///< Earlier instructions.
  };

  std::vector<Instruction> instructions_;
  std::vector<int> results_;
};

/// The cells as Formulas::evaluate takes them: one with extent 1 along some axes is repeated to `extent`.
template <typename Number>
std::vector<std::vector<Number>> load_broadcast(std::span<const tiles::Operand> operands, const Dims& extent);

/// Whether the vertex has an operand of wide integers, whose arithmetic a float cannot hold exactly.
bool needs_doubles(const tiles::Vertex& vertex);

/// The widest type among the cells of `elements` elements: the one that the vector unit works in.
memory::DType working_type(const tiles::VertexShape& shape, Index elements);

/// For one vector of each cell of `elements` elements, where the unit lacks the cell's type.
double conversion_slots(const tiles::VertexShape& shape, Index elements, const tiles::VectorUnitSpec& unit);

/// The slots of the busiest worker for a loop that loads the inputs, applies the formulas and stores the
/// outputs. Without the cost of starting a vertex.
double loop_slots(const Formulas& formulas, const tiles::VertexShape& shape, const tiles::TileSpec& tile);

}  // namespace tilesim::kernels
