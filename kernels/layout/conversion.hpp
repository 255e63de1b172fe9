#pragma once

#include "graph/program_builder.hpp"

// What the central pass inserts between ops: changes of layout and of memory.
namespace tilesim::kernels {

/// What the names of the converting codelets start with.
inline constexpr std::string_view kConversionPrefix = "ForceFormat_";

bool has_layout(const ProgramBuilder& builder, const Value& value, memory::Layout layout);
bool lies_in(const ProgramBuilder& builder, const Value& value, memory::Space space);

/// The value in the TCM in this layout, by a codelet. A value that has the layout is returned as it is.
Value convert(ProgramBuilder& builder, const Value& value, memory::Layout layout);

/// Has the codelet that just made `result` write it in this layout. One that made it in several pieces, or
/// over several tiles, is followed by a conversion.
Value produce_in(ProgramBuilder& builder, const Value& result, memory::Layout layout);

/// A new variable, spread over the tiles as its layout allows.
VariableId add_on_tiles(ProgramBuilder& builder, std::string name, const TensorType& type,
                        memory::Layout layout);

/// A whole copy in the other memory, in the same layout.
Value fill_tcm(ProgramBuilder& builder, const Value& value, std::string name);
Value spill(ProgramBuilder& builder, const Value& value, std::string name);

/// An op whose output is a dense copy of its input, and can be cut into strips.
OpPtr dense_copy();

}  // namespace tilesim::kernels
