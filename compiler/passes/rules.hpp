#pragma once

#include "compiler/executable.hpp"

namespace tilesim::compiler {

/// Before autodiff: the built-in rules that recognise ops, and the rules of the model's op packages.
void recognise_ops(Executable& executable, const Request& request);

/// After autodiff: decomposes into primitive ops, quantises as the plan asks, and fuses.
void make_primitive(Executable& executable, const Request& request, bool values);

/// The part of fuse_ops() that needs whole weights. A plan that divides them runs it first, unless it trains.
void fold_whole_weights(Executable& executable);

}  // namespace tilesim::compiler
