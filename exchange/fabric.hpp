#pragma once

#include <systemc>

#include "exchange/port_load.hpp"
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
  /// The delay that the chip must wait out for one exchange.
  virtual ExchangeTime delay(const PortLoad& load) const = 0;
  /// The bytes of a variable, reached through the tiles' ports.
  virtual memory::Cells reach(const Placed& variable) = 0;
  virtual void deliver(const Placed& source, const memory::View& view, const Placed& destination,
                       const Box& window) = 0;
};

/// The on-chip network, with a port to every tile's memory.
class ExchangeFabric : public sc_core::sc_module, public FabricInterface {
 public:
  sc_core::sc_port<memory::TcmInterface, 0, sc_core::SC_ZERO_OR_MORE_BOUND> tiles{"tiles"};

  ExchangeFabric(const sc_core::sc_module_name& name, const FabricSpec& spec)
      : sc_module(name), spec_(spec) {}

  ExchangeTime delay(const PortLoad& load) const override { return exchange_time(spec_, load); }
  memory::Cells reach(const Placed& variable) override;
  void deliver(const Placed& source, const memory::View& view, const Placed& destination,
               const Box& window) override;

 private:
  FabricSpec spec_;
};

}  // namespace tilesim::exchange
