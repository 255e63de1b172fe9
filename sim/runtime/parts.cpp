#include "sim/runtime/parts.hpp"

#include "exchange/mesh_carrier.hpp"
#include "memory/bus_memory.hpp"
#include "memory/dram.hpp"
#include "sim/runtime/fabric.hpp"
#include "sim/runtime/tlm_memory.hpp"

namespace tilesim {
namespace {

std::function<MainMemoryTarget(const MainMemoryRequest&)>& users_main_memory() {
  static std::function<MainMemoryTarget(const MainMemoryRequest&)> make;
  return make;
}

std::function<std::unique_ptr<Fabric>(const FabricRequest&)>& users_fabric() {
  static std::function<std::unique_ptr<Fabric>(const FabricRequest&)> make;
  return make;
}

class UsersCarrier : public exchange::Carrier {
 public:
  explicit UsersCarrier(std::unique_ptr<Fabric> fabric) : fabric_(std::move(fabric)) {}

  void carry(const exchange::Shipment& shipment) override {
    static_assert(Message::kMemory == exchange::kMemoryEnd);
    std::vector<Message> messages;
    shipment.each_message([&](int from, std::span<const int> to, Bytes bytes) {
      messages.push_back({from, {to.begin(), to.end()}, bytes});
    });
    if (!messages.empty()) fabric_->carry(messages);
  }
  /// No turn is skipped beside a user's fabric, so its state is never compared.
  void describe(std::vector<Cycles>& /*state*/) const override {}

 private:
  std::unique_ptr<Fabric> fabric_;
};

std::unique_ptr<memory::Memory> make_main_memory(const std::string& name, const tiles::Target& target,
                                                 Bytes stored) {
  const memory::MainMemorySpec& main = target.main;
  const memory::Clock clock(target.clock);
  if (users_main_memory()) {
    const MainMemoryRequest request{name, main.size, main.bandwidth, clock.time_of(main.latency),
                                    round_up(stored, sim::TlmMemory::kLongestBurst)};
    MainMemoryTarget made = users_main_memory()(request);
    return std::make_unique<sim::TlmMemory>((name + "_initiator").c_str(), request, std::move(made), clock);
  }
  if (main.dram.standard != memory::DramStandard::None)
    return std::make_unique<memory::Dram>(name.c_str(), main, clock, stored);
  return std::make_unique<memory::BusMemory>(name.c_str(), main.achieved_bandwidth(), main.latency, clock,
                                             stored);
}

std::unique_ptr<exchange::Carrier> make_carrier(const std::string& name, const tiles::Target& target) {
  const memory::Clock clock(target.clock);
  if (!users_fabric())
    return std::make_unique<exchange::MeshCarrier>(name.c_str(), *target.fabric.mesh, clock);
  std::unique_ptr<Fabric> made =
      users_fabric()({name, target.tiles.count, clock.time_of(1), target.fabric.bytes_per_cycle,
                      clock.time_of(target.fabric.latency)});
  if (!made) refuse("the function given to use_fabric() returned no fabric");
  return std::make_unique<UsersCarrier>(std::move(made));
}

}  // namespace

void use_main_memory(std::function<MainMemoryTarget(const MainMemoryRequest&)> make) {
  users_main_memory() = std::move(make);
}

void use_fabric(std::function<std::unique_ptr<Fabric>(const FabricRequest&)> make) {
  users_fabric() = std::move(make);
}

bool sim::needs_carrier(const tiles::Target& target, const tiles::Allocation& allocation) {
  return users_fabric() || (target.fabric.mesh && allocation.uses_dma());
}

bool sim::parts_are_steady(const tiles::Target& target) {
  return !users_main_memory() && !users_fabric() && target.main.dram.standard == memory::DramStandard::None;
}

sim::ChipParts sim::make_parts(int chip, const tiles::Target& target, const tiles::Allocation& allocation,
                               bool values) {
  ChipParts parts;
  if (allocation.peak_main_bytes > 0)
    parts.main = make_main_memory(fmt::format("main_memory_{}", chip), target,
                                  values ? allocation.peak_main_bytes : 0);
  if (allocation.peak_shared_bytes > 0) {
    parts.shared = std::make_unique<memory::BusMemory>(
        fmt::format("shared_memory_{}", chip).c_str(), target.shared.bandwidth, target.shared.latency,
        memory::Clock(target.clock), values ? allocation.peak_shared_bytes : 0);
  }
  if (needs_carrier(target, allocation)) parts.carrier = make_carrier(fmt::format("fabric_{}", chip), target);
  return parts;
}

}  // namespace tilesim
