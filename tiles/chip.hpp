#pragma once

#include <memory>
#include <optional>

#include "tiles/datapath.hpp"

namespace tilesim::tiles {

/// What a waveform shows of a chip.
struct ChipSignals {
  int step = 0;
  int layer = -1;
  std::array<bool, traces::kActivityNames.size()> activity{};
  Bytes live_tile_bytes = 0;
};

/// Tiles, their fabric and a DMA engine, running one program in bulk-synchronous steps. One process walks the
/// steps and waits for the slowest tile in each; the DMA engine has processes of its own.
class Chip : public sc_core::sc_module {
 public:
  struct Setup {
    const Target& target;
    const LoadedProgram& loaded;
    RunPosition position;
    traces::EventSink& sink;
    int first_step = 0;     ///< What the sink calls the program's step 0.
    Host* host = nullptr;   ///< Null: values are off.
    bool has_tiles = true;  ///< Without values, one chip's tiles stand for those of all.
  };

  SC_HAS_PROCESS(Chip);
  Chip(const sc_core::sc_module_name& name, const Setup& setup);

  /// Bind this to the chip's main memory.
  tlm::tlm_initiator_socket<>& main_memory_socket() { return dma_.socket; }

  /// Runs the program once, when the kernel next runs.
  void start();
  /// Rethrows what stopped the run; a run that stalled with work left is an error too.
  void check_finished() const;

  Datapath& datapath() { return datapath_; }
  const ChipSignals& signals() const { return signals_; }

 private:
  void serve();
  void run_steps();
  void perform(const Exchange& exchange);
  void perform(const ComputeSet& set);
  void perform(const DmaStart& dma);
  void perform(const Wait& wait);
  void perform(const HostWrite& write);
  void perform(const HostRead& read);
  void perform(const LoopBegin& loop);
  void perform(const LoopEnd& loop);
  void perform(const auto& /*step*/) { ensure(false, "one chip has no links"); }
  void spend(traces::Activity activity, Cycles cycles);
  void show(std::optional<traces::Activity> activity);
  void record(int step, traces::Engine engine, traces::Activity activity, Cycles began);
  const StepPrice& price() const { return setup_.loaded.pricing.steps[step_]; }

  Setup setup_;
  const Program& program_;
  memory::Clock clock_;
  ChipPorts ports_;
  std::vector<std::unique_ptr<Tile>> tiles_;
  exchange::ExchangeFabric fabric_;
  memory::Dma dma_;
  Datapath datapath_;

  sc_core::sc_event go_;
  bool running_ = false;
  std::exception_ptr failure_;
  Cycles run_start_ = 0;
  int step_ = 0;
  std::vector<int> open_loops_;
  std::vector<int> in_flight_;  ///< For each step, the transfers that it started and that have not landed.
  ChipSignals signals_;
};

}  // namespace tilesim::tiles
