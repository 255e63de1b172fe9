#pragma once

#include "graph/program_builder.hpp"

namespace tilesim::kernels {

/// Every message costs exchange code. Where each tile would collect its operand from very many others, as for
/// a weight's gradient, the tiles that want the same cell first collect a part of it each. They then send it
/// on.
Need staged_if_scattered(ProgramBuilder& builder, Need need);

}  // namespace tilesim::kernels
