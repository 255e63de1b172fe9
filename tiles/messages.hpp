// The messages of a program's transfers, and their routes over a mesh.
#pragma once

#include "tiles/pricing.hpp"

namespace tilesim::tiles {

using SharedLoad = std::shared_ptr<const exchange::MeshLoad>;

/// Each distinct pattern is routed once.
SharedLoad route_exchange(const Program& program, const Exchange& exchange, const Target& target);
/// Addresses are interleaved, so every controller has an equal part of every message. The shared memory is
/// reached at the same routers. `price` has the step's bytes.
SharedLoad route_dma(const Program& program, const DmaStart& dma, const StepPrice& price,
                     const Target& target);
/// A load of one byte from main memory, divided among all tiles.
SharedLoad route_spread_byte(const Target& target);

StepPrice price_flows(const std::vector<exchange::Flow>& flows, const Target& target);

/// Bytes that stay on their tile are left out.
void list_messages(const Program& program, const Exchange& exchange, const Target& target,
                   const exchange::MessageVisitor& take);
void list_messages(const Program& program, const DmaStart& dma, const Target& target,
                   const exchange::MessageVisitor& take);

}  // namespace tilesim::tiles
