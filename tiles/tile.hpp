#pragma once

#include <systemc>

#include "memory/tcm.hpp"
#include "tiles/codelet.hpp"

namespace tilesim::tiles {

class TileInterface : public virtual sc_core::sc_interface {
 public:
  /// Runs the codelet over operands at these addresses of the tile's own memory: inputs, then outputs.
  /// Those that have their bytes already lie in main memory, behind the vector unit's port.
  virtual void execute(const Codelet& codelet, Vertex vertex, const std::vector<Bytes>& addresses) = 0;
};

/// A processor with its workers, matrix unit and vector unit, which reaches no TCM but its own.
class Tile : public sc_core::sc_module, public TileInterface {
 public:
  Tile(const sc_core::sc_module_name& name, Bytes stored_bytes)
      : sc_module(name), tcm_("tcm", stored_bytes) {}

  memory::Tcm& tcm() { return tcm_; }

  void execute(const Codelet& codelet, Vertex vertex, const std::vector<Bytes>& addresses) override {
    auto address = addresses.begin();
    for (auto* operands : {&vertex.inputs, &vertex.outputs}) {
      for (Operand& operand : *operands) {
        const Bytes at = *address++;
        if (operand.bytes != nullptr) continue;
        operand.bytes = tcm_.bytes(at, stored_bytes(operand.layout, operand.dtype, operand.stored_extent));
      }
    }
    codelet.run(vertex);
  }

 private:
  memory::Tcm tcm_;
};

}  // namespace tilesim::tiles
