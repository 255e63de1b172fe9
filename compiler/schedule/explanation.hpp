#pragma once

#include "compiler/schedule/search.hpp"

namespace tilesim::compiler {

/// Where each tensor lies and why, the moves that this takes, and what keeps the program from fitting.
traces::Decisions explain(const Problem& problem, const Candidate& chosen,
                          const tiles::LoadedProgram& loaded);

}  // namespace tilesim::compiler
