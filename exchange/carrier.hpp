#pragma once

#include <systemc>

#include "exchange/port_load.hpp"

namespace tilesim::exchange {

/// One exchange, or one DMA transfer, on its way over the fabric.
struct Shipment {
  const PortLoad& load;
  double latency = 0;  ///< In cycles, before its bytes start to move.
  double moving = 0;   ///< In cycles, if it has the fabric to itself.
  std::function<void(const MessageVisitor&)> each_message;
};

/// A fabric in which things that are under way together delay each other.
class Carrier : public virtual sc_core::sc_interface {
 public:
  /// Suspends the calling thread until the last byte has arrived.
  virtual void carry(const Shipment& shipment) = 0;
  /// Adds all that decides how what is under way goes on.
  virtual void describe(std::vector<Cycles>& state) const = 0;
};

}  // namespace tilesim::exchange
