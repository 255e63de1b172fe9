// Where a program's transfers read and write at one turn of its loops.
#pragma once

#include "tiles/host.hpp"
#include "tiles/loaded_program.hpp"

namespace tilesim::tiles {

std::pair<memory::View, Box> shifted(const Transfer& transfer, const RunPosition& position);

/// The variable whose bytes this one uses: itself, unless it rotates.
VariableId holder_at(const Program& program, VariableId id, const RunPosition& position);

/// Calls `visit` with the address and the length of each run of bytes that the step touches in the memory
/// behind the TCMs. Time may not depend on values, so rows that are fetched by id are taken to be scattered
/// evenly.
void list_runs(const LoadedProgram& loaded, const DmaStart& dma, const RunPosition& position,
               const std::function<void(Bytes, Bytes)>& visit);

}  // namespace tilesim::tiles
