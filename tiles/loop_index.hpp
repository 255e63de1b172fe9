#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/dims.hpp"

namespace tilesim::tiles {

/// A number that depends on which replica runs the program, and on a loop's counter.
using Pick = std::function<Index(int replica, Index counter)>;

/// A position that may move with the enclosing loops, such as a strip's first row. Costs never depend on it.
struct LoopIndex {
  struct Term {
    int depth = -1;  ///< The loop whose counter `pick` takes; -1 for none.
    Pick pick;
    Index scale = 1;
    int chips = 0;  ///< Without a loop: so many in a row have the same value.
  };
  Index fixed = 0;
  std::vector<Term> terms;

  /// In a codelet: `index.at(vertex.replica, vertex.counters)`.
  Index at(int replica, std::span<const Index> counters) const {
    Index value = fixed;
    for (const Term& term : terms)
      value += term.scale * term.pick(replica, term.depth < 0 ? 0 : counters[term.depth]);
    return value;
  }
};

inline LoopIndex operator+(LoopIndex a, const LoopIndex& b) {
  a.fixed += b.fixed;
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  return a;
}

inline LoopIndex operator*(LoopIndex index, Index factor) {
  index.fixed *= factor;
  for (LoopIndex::Term& term : index.terms) term.scale *= factor;
  return index;
}

}  // namespace tilesim::tiles
