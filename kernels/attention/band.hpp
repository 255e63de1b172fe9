#pragma once

#include <optional>

#include "graph/iteration_space.hpp"
#include "kernels/elementwise/expr.hpp"

namespace tilesim::kernels {

/// A mask that is never stored: query i sees key j if earliest <= j - i <= latest.
struct Band {
  std::optional<Index> earliest;
  std::optional<Index> latest;

  /// Query 0 stands at key `first_position`. With a window, it sees so many keys, its own included.
  static Band causal(Index first_position = 0, std::optional<Index> window = std::nullopt);

  /// The same mask, for keys that are counted from `key` and queries from `query`.
  Band from(Index query, Index key) const;
  /// Without the bounds that hide nothing from so many queries and keys.
  Band within(Index queries, Index keys) const;
  bool hides_any() const { return earliest || latest; }
  /// The keys that some of the first `queries` see.
  Interval keys_seen(Index queries, Index keys) const;
  Coverage coverage(Index queries, Index keys) const;
  Index visible_pairs(Index queries, Index keys) const;

  /// Scores have `group` rows for each query. For each bound, the row at which it crosses the column `key`.
  std::vector<Expr> edges(const Expr& key, Index group) const;
  /// `score` between those edges, and -infinity outside.
  Expr applied(const Expr& score, const Expr& row, const std::vector<Expr>& edges) const;
};

}  // namespace tilesim::kernels
