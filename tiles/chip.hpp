#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>

#include "tiles/datapath.hpp"
#include "tiles/joint_skips.hpp"
#include "tiles/link_engine.hpp"
#include "tiles/stretches.hpp"
#include "tiles/turn_log.hpp"

namespace tilesim::tiles {

/// What a waveform shows of a chip.
struct ChipSignals {
  int step = 0;
  int layer = -1;
  std::array<bool, traces::kActivityNames.size()> activity{};
  Bytes live_tile_bytes = 0;
  bool busy = false;     ///< The tiles compute or exchange.
  bool stalled = false;  ///< They wait: at a barrier, for DMA or for links.
};

/// Tiles, their fabric and a DMA engine, running one program in bulk-synchronous steps. One process walks the
/// steps and waits for the slowest tile in each; the DMA engine and the links work beside it.
class Chip : public sc_core::sc_module, public exchange::LinkClient {
 public:
  struct Setup {
    const Target& target;
    const LoadedProgram& loaded;
    const std::vector<Stretch>& stretches;
    RunPosition position;
    exchange::ChipOrder order;
    JointSkips& joint_skips;
    Index traced_pipeline_turns = 0;
    /// Null: the chip is not traced, and without values it takes each stretch as one step.
    traces::EventSink* sink = nullptr;
    int first_step = 0;    ///< What the sink calls the program's step 0.
    Host* host = nullptr;  ///< Null: values are off.
    /// Whether main memory and the fabric answer alike whenever they are asked alike, so that loops may skip
    /// ahead.
    bool is_steady = true;
    bool has_carrier = false;
    sc_core::sc_trace_file* waveform = nullptr;
  };

  SC_HAS_PROCESS(Chip);
  Chip(const sc_core::sc_module_name& name, const Setup& setup);

  /// Bind each memory that the program uses, and a carrier if things contend on the fabric.
  ChipPorts& ports() { return ports_; }
  void connect(exchange::NetworkInterface& network) { ports_.network.bind(network); }

  /// Runs the program once, when the kernel next runs.
  void start();
  /// Rethrows what stopped the run, if anything did.
  void check() const;
  /// A run that stalled with work left is an error.
  void check_finished() const;

  /// Only with values on.
  Datapath& datapath() { return datapath_.value(); }
  const ChipSignals& signals() const { return signals_; }
  /// The chip's own time in the last run.
  const traces::ChipReport& times() const { return times_; }
  /// The critical path to the end of that run. Where the chip waited for another, it leads through that one.
  traces::CyclesByActivity path() const;
  /// The steps and link transfers that were walked through in that run.
  Index events() const { return events_; }
  /// For each step that starts the link engine, the engine's time in that run.
  const std::map<int, Cycles>& engine_cycles() const { return engine_cycles_; }

 private:
  /// The chip at the start of a period.
  struct Mark {
    Index turn = 0;
    traces::ChipReport times;
    traces::CyclesByActivity path;
    std::vector<Cycles> state;  ///< How the period before went, and what decides how this one goes.
  };
  struct OpenLoop {
    int step = 0;
    std::optional<Index> visit;  ///< Of a loop whose turns all chips skip together.
    Index turn = 0;
    Index outer_weight = 1;
    std::vector<Mark> marks;  ///< The latest, for each length of period.
  };
  /// The DMA transfers of one ticket.
  struct Ticket {
    Index started = 0;
    Index landed = 0;
    Index awaited = 0;
  };
  /// The loads or the stores, in the kernel's time.
  struct DmaQueue {
    std::deque<Cycles> started;  ///< Those that have not landed.
    Cycles last_landing = 0;
  };
  /// What a step has started over links.
  struct InFlight {
    int transfers = 0;
    traces::CyclesByActivity path;  ///< Up to the start of the link transfer that landed last.
  };

  void add_tiles();
  void serve();
  void run_steps();
  void perform(const Exchange& exchange);
  void perform(const ComputeSet& set);
  void perform(const DmaStart& dma);
  void perform(const LinkStart& links);
  void perform(const Wait& wait);
  void perform(const HostWrite& write);
  void perform(const HostRead& read);
  void perform(const LoopBegin& loop);
  void perform(const LoopEnd& loop);
  void perform(const Stagger& stagger);
  /// Nothing if the chip takes no part in the transfer.
  std::optional<exchange::Offer> offer_of(const LinkEnd& end, bool sends, int step,
                                          const RunPosition& position);
  LinkEngine make_engine();
  void landed(int step, const traces::CyclesByActivity& path) override;
  void wait_for_links(const LinkStart& links, const InFlight& started);
  void wait_for_dma(Ticket& ticket);
  void begin_turn(OpenLoop& loop);
  void skip_ahead(OpenLoop& loop, const LoopBegin& begin, int level);
  /// Adds what decides how the next `cycles` go, relative to now.
  void describe(std::vector<Cycles>& state, Cycles cycles, bool with_links);
  bool is_dma_idle() const { return dma_queues_[0].started.empty() && dma_queues_[1].started.empty(); }
  /// Other chips see the kernel's time, so what loops have skipped must pass: once no DMA would gain by that,
  /// or else at the next step that meets them.
  void pass_skipped_time();
  void use_vector_port(const ComputeSet& set);

  /// Lets the kernel's time reach the chip's own.
  void catch_up() const { clock_.wait_until(run_start_ + times_.cycles.total()); }
  /// How far the kernel's time is past the chip's own.
  Cycles lag() const { return clock_.now() - run_start_ - times_.cycles.total(); }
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
  std::optional<memory::Gauge> fabric_gauge_;
  std::optional<memory::Dma> dma_;
  std::optional<Datapath> datapath_;

  sc_core::sc_event go_;
  sc_core::sc_event all_landed_;
  bool running_ = false;
  std::exception_ptr failure_;
  Cycles run_start_ = 0;
  int step_ = 0;
  std::vector<OpenLoop> open_loops_;
  std::unordered_map<int, InFlight> in_flight_;  ///< By step.
  std::unordered_map<int, Ticket> tickets_;
  std::array<DmaQueue, 2> dma_queues_;
  /// Counted in the chip's time, but not yet in the kernel's: transfers under way must not notice a skip.
  Cycles skipped_ = 0;
  /// Skipped by all chips together, and so never in the kernel's time, nor in `path_`.
  traces::CyclesByActivity skipped_jointly_;
  int voter_ = setup_.joint_skips.add_chip();
  Index joint_visits_ = 0;
  Index events_ = 0;
  std::optional<TurnLog> log_;
  LinkEngine engine_ = make_engine();
  std::map<int, Cycles> engine_cycles_;
  traces::ChipReport times_;
  traces::CyclesByActivity path_;
  ChipSignals signals_;
};

}  // namespace tilesim::tiles
