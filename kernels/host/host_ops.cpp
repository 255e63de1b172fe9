#include "kernels/host/host_ops.hpp"

#include "graph/program_builder.hpp"

namespace tilesim::kernels {

Values FromHost::lower(const Lowering& lowering) const {
  for (const Piece& piece : lowering.inputs[0].pieces()) {
    lowering.builder.add_step(tiles::HostWrite{stream_, piece.variable}, "from the host");
  }
  return {};
}

Values ToHost::lower(const Lowering& lowering) const {
  const Value& value = lowering.inputs[0];
  tiles::HostRead read{stream_, value.type(), value.fill()};
  for (const Piece& piece : value.pieces())
    read.transfers.push_back({piece.variable, piece.view, 0, piece.box()});
  lowering.builder.add_step(std::move(read), "to the host");
  return {};
}

}  // namespace tilesim::kernels
