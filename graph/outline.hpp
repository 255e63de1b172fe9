#pragma once

#include <span>

#include "graph/program_builder.hpp"

namespace tilesim::graph {

/// Returns what `lower` returns, and makes the exchanges that it adds routines. Frameworks outline their
/// large ops so: equal ones call the same exchange code.
template <typename Lower>
auto outlined(ProgramBuilder& builder, Lower lower) {
  const std::size_t before = builder.program().steps.size();
  auto result = lower();
  for (tiles::Step& step : std::span(builder.program().steps).subspan(before)) {
    if (auto* exchange = std::get_if<tiles::Exchange>(&step.action)) exchange->outlined = true;
  }
  return result;
}

}  // namespace tilesim::graph
