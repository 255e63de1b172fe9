#include "exchange/mesh_carrier.hpp"

namespace tilesim::exchange {
namespace {

/// Of a cycle. Less than this is rounding.
constexpr double kNothingLeft = 1e-2;

}  // namespace

void MeshCarrier::carry(const Shipment& shipment) {
  // Alone, a shipment takes the whole cycles that it is priced at.
  const auto cycles = static_cast<double>(whole_cycles(shipment.latency + shipment.moving));
  const Cycles latency =
      std::min(whole_cycles(shipment.latency), static_cast<Cycles>(cycles - shipment.moving));
  wait(clock_.time_of(latency));
  if (shipment.moving == 0) return;
  advance();
  const auto stream = std::make_shared<Stream>(Stream{shipment, cycles - static_cast<double>(latency)});
  streams_.push_back(stream);
  share_out();
  while (left_now(*stream) > kNothingLeft) {
    const sc_core::sc_time rest = clock_.time_of_fraction(left_now(*stream) / stream->speed);
    if (rest == sc_core::SC_ZERO_TIME) break;
    wait(rest, changed_);
  }
  advance();
  std::erase(streams_, stream);
  share_out();
}

double MeshCarrier::left_now(const Stream& stream) const {
  return stream.left - stream.speed * clock_.cycles_in(sc_core::sc_time_stamp() - updated_);
}

void MeshCarrier::advance() {
  for (const auto& stream : streams_) stream->left = left_now(*stream);
  updated_ = sc_core::sc_time_stamp();
}

/// Raises all speeds together. Those that use a resource stop rising when it is full.
void MeshCarrier::share_out() {
  changed_.notify();
  std::vector<Stream*> rising;
  for (const auto& stream : streams_) rising.push_back(stream.get());
  for (Stream* stream : rising) stream->speed = 1;
  if (rising.size() < 2) return;
  const auto use = [&](const Stream* stream, int resource) {
    return stream->shipment.load.routed->bytes[resource] * mesh_.cycles_per_byte(resource) /
           stream->shipment.moving;
  };
  std::vector<Stream*> settled;
  while (!rising.empty()) {
    double speed = 1;
    int full = -1;
    for (int resource = 0; resource < mesh_.resources(); ++resource) {
      double wanted = 0;
      for (const Stream* stream : rising) wanted += use(stream, resource);
      if (wanted == 0) continue;
      double free = 1;
      for (const Stream* stream : settled) free -= use(stream, resource) * stream->speed;
      if (wanted * speed <= free + 1e-9) continue;
      speed = free / wanted;
      full = resource;
    }
    if (full < 0) return;
    std::erase_if(rising, [&](Stream* stream) {
      if (use(stream, full) == 0) return false;
      stream->speed = speed;
      settled.push_back(stream);
      return true;
    });
  }
}

void MeshCarrier::describe(std::vector<Cycles>& state) const {
  constexpr double kPartsOfCycle = 1024;
  for (const auto& stream : streams_) state.push_back(std::llround(left_now(*stream) * kPartsOfCycle));
}

}  // namespace tilesim::exchange
