#pragma once

#include "graph/op.hpp"
#include "kernels/gather/codelets.hpp"

namespace tilesim::kernels {

/// Into how many parts a lookup or its gradient is split: three ways over tiles, and the ids also over time.
struct SlicePlan {
  Index rows = 1;
  Index columns = 1;
  Index ids = 1;
  Index turns = 1;
};

struct SliceProblem {
  TablePart part;
  Index columns = 0;
  Index ids = 0;
  DType dtype = DType::Float32;
};

/// Each variant's plan is a SlicePlan.
std::vector<Variant> plan_lookup(const SliceProblem& problem, const tiles::Target& target);
std::vector<Variant> plan_scatter_add(const SliceProblem& problem, const tiles::Target& target);

}  // namespace tilesim::kernels
