#pragma once

#include "exchange/carrier.hpp"
#include "exchange/fabric.hpp"
#include "exchange/network.hpp"
#include "memory/dma.hpp"
#include "tiles/host.hpp"
#include "tiles/loaded_program.hpp"
#include "tiles/tile.hpp"

namespace tilesim::tiles {

/// What a chip is wired to.
struct ChipPorts {
  sc_core::sc_port<TileInterface, 0, sc_core::SC_ZERO_OR_MORE_BOUND> tiles{"tiles"};
  sc_core::sc_port<exchange::FabricInterface> fabric{"fabric_port"};
  sc_core::sc_port<memory::DmaInterface, 1, sc_core::SC_ZERO_OR_MORE_BOUND> dma{"dma_port"};
  sc_core::sc_port<exchange::NetworkInterface, 1, sc_core::SC_ZERO_OR_MORE_BOUND> network{"network_port"};
  /// Unbound where nothing contends, so that each exchange takes what it is priced at.
  sc_core::sc_port<exchange::Carrier, 1, sc_core::SC_ZERO_OR_MORE_BOUND> carrier{"carrier_port"};
  sc_core::sc_port<memory::MemoryInterface, 1, sc_core::SC_ZERO_OR_MORE_BOUND> main{"main_port"};
  sc_core::sc_port<memory::MemoryInterface, 1, sc_core::SC_ZERO_OR_MORE_BOUND> shared{"shared_port"};

  memory::MemoryInterface& memory(memory::Space space) {
    return *(space == memory::Space::Shared ? shared : main)[0];
  }
};

/// Carries out what a program's steps do to values, through a chip's ports. It takes no simulated time.
class Datapath {
 public:
  Datapath(const LoadedProgram& loaded, ChipPorts& ports);

  /// Overwrites the variables that come alive at this step with NaNs, so that reading stale bytes shows.
  void poison_newborns(int step);
  void compute(const ComputeSet& set, const RunPosition& position, Cycles cycles);
  void move(const std::vector<Fill>& fills, const std::vector<Transfer>& transfers,
            const RunPosition& position);
  void land(const DmaStart& dma, const RunPosition& position);
  /// What a link calls to take the bytes that this end sends, or to leave those that it receives.
  std::function<void(memory::HostTensor&)> link_copy(const LinkEnd& end, bool sends,
                                                     const RunPosition& position);
  /// What the link engine does to values before its first leg, and after its last.
  void begin(const EngineWork& work, const RunPosition& position);
  void finish(const EngineWork& work, const RunPosition& position);

  /// The whole variable, in row-major order.
  void write(VariableId id, memory::HostTensor tensor);
  /// Each of its sets, one after the other.
  void write_sets(VariableId id, const memory::HostTensor& tensor);
  memory::HostTensor read(VariableId id);
  memory::HostTensor read(const HostRead& request);
  memory::HostTensor read(const HostRead& request, const RunPosition& position);

 private:
  /// Gives the variable, if it rotates, the addresses that it has at this position.
  void rotate(VariableId id, const RunPosition& position);
  exchange::Placed placed(VariableId id) const;
  memory::Cells cells(VariableId id);
  void run_vertex(const ComputeSet& set, const RunPosition& position, int tile);

  const Program& program_;
  const Allocation& allocation_;
  std::vector<std::vector<Bytes>> addresses_;
  ChipPorts& ports_;
  std::vector<std::vector<VariableId>> newborns_;
};

}  // namespace tilesim::tiles
