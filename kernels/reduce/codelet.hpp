#pragma once

#include "kernels/reduce/reduce.hpp"
#include "memory/mapping.hpp"
#include "tiles/codelet.hpp"

namespace tilesim::kernels {

/// Whether a codelet reduces a tile's own data, or the partial results that other tiles sent it.
enum class ReduceStage { Local, Partials };

/// Evaluates the terms over its inputs' cells, folds them with `combine` along each axis on which its
/// outputs' cells have one element, and stores the results. `combine` is Add, Mul, Min or Max.
tiles::CodeletPtr reduce_codelet(const std::string& name, ReduceStage stage, Fn combine,
                                 const std::vector<Expr>& terms, const std::vector<Expr>& results);

/// The axis along which partial results lie: one element on the tiles of each cut.
memory::AxisCuts one_element_each(memory::AxisCuts cuts);

/// What `combine` gives for no elements.
double neutral_element(Fn combine);

Fn combiner_of(Reduction reduction);

}  // namespace tilesim::kernels
