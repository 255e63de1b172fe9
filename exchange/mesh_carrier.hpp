#pragma once

#include "exchange/carrier.hpp"
#include "exchange/mesh.hpp"
#include "memory/clock.hpp"

namespace tilesim::exchange {

/// The links of a mesh or a torus in simulated time. A shipment is a fluid: all its messages advance in
/// proportion. Shipments that fill a link, a port or a controller together are slowed by one factor. None
/// holds a link while it waits for another, so no routes can deadlock.
class MeshCarrier : public sc_core::sc_module, public Carrier {
 public:
  MeshCarrier(const sc_core::sc_module_name& name, const Mesh& mesh, const memory::Clock& clock)
      : sc_module(name), mesh_(mesh), clock_(clock) {}

  void carry(const Shipment& shipment) override;
  void describe(std::vector<Cycles>& state) const override;

 private:
  struct Stream {
    const Shipment& shipment;
    double left = 0;   ///< Cycles at full speed, as of updated_.
    double speed = 1;  ///< From 0 to 1.
  };

  double left_now(const Stream& stream) const;
  void advance();
  void share_out();

  const Mesh& mesh_;
  memory::Clock clock_;
  std::vector<std::shared_ptr<Stream>> streams_;
  sc_core::sc_time updated_;
  sc_core::sc_event changed_;
};

}  // namespace tilesim::exchange
