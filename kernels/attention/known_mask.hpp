#pragma once

#include "graph/rule.hpp"
#include "kernels/attention/band.hpp"

// What can be told about a tensor that is computed from constants and positions alone, without computing it.
namespace tilesim::kernels {

/// The number that it holds everywhere, if it does.
std::optional<double> uniform_number(const Match& match, Tensor tensor);

/// For a tensor that broadcasts to [..., queries, keys] and depends only on j - i: its value for each of
/// those, from 1 - queries to keys - 1.
std::optional<std::vector<double>> diagonals_of(const Match& match, Tensor tensor, Index queries, Index keys);

}  // namespace tilesim::kernels
