#pragma once

#include <systemc>

#include "memory/copier.hpp"
#include "memory/tcm.hpp"

namespace tilesim::exchange {

/// A variable's place in the tiles' memories.
struct Placed {
  const memory::Mapping& mapping;
  memory::DType dtype;
  memory::Layout layout;
  const std::vector<Bytes>& addresses;  ///< For each of the grid's tiles.
};

class FabricInterface : public virtual sc_core::sc_interface {
 public:
  /// The bytes of a variable, reached through the tiles' ports.
  virtual memory::Cells reach(const Placed& variable) = 0;
  virtual void deliver(const Placed& source, const memory::View& view, const Placed& destination,
                       const Box& window) = 0;
};

/// Moves values over the on-chip network, through a port to every tile's memory. A Carrier gives the time.
class ExchangeFabric : public sc_core::sc_module, public FabricInterface {
 public:
  sc_core::sc_port<memory::TcmInterface, 0, sc_core::SC_ZERO_OR_MORE_BOUND> tiles{"tiles"};

  explicit ExchangeFabric(const sc_core::sc_module_name& name) : sc_module(name) {}

  memory::Cells reach(const Placed& variable) override;
  void deliver(const Placed& source, const memory::View& view, const Placed& destination,
               const Box& window) override;
};

}  // namespace tilesim::exchange
