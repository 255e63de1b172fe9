#pragma once

#include "graph/program_builder.hpp"
#include "kernels/elementwise/elementwise.hpp"

// What ops over broadcast operands share: their shapes, and working where the data already lies.
namespace tilesim::kernels {

/// The shape that all of them broadcast to.
Dims common_shape(const Types& types);
Types types_of(const Values& values);
Types types_of(const Tensors& tensors);

std::vector<Expr> formulas_of(const MapResults& results);

/// Broadcasts the inputs to `shape`, and drops those that the formulas do not read or that are one number
/// everywhere. The formulas are renumbered to match.
Values select_operands(const Values& inputs, const Dims& shape, std::vector<Expr>& formulas);

/// The frame in which to work on operands of `type`'s shape: that of an operand, so that it need not move, or
/// else an even spread. The operands and the `views` can all enter it.
Frame choose_frame(ProgramBuilder& builder, const TensorType& type, const Values& operands,
                   const std::vector<memory::View>& views = {});

/// A view of the frame's shape, indexed like its variable.
std::optional<memory::View> enter_view(const Frame& frame, const memory::View& view);

/// Brings each operand's part to the frame's tiles. Along an axis that it is broadcast on, that is one
/// element.
std::vector<VariableId> gather_in_frame(ProgramBuilder& builder, const Frame& frame, const Values& operands);

}  // namespace tilesim::kernels
