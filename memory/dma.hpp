#pragma once

#include <array>
#include <deque>
#include <exception>
#include <functional>
#include <optional>

#include "memory/access.hpp"
#include "memory/clock.hpp"
#include "memory/gauge.hpp"
#include "memory/specs.hpp"

namespace tilesim::memory {

struct DmaJob {
  MemoryInterface* memory = nullptr;
  Access access;
  /// Suspends its caller while the bytes cross the fabric. Empty if they meet nothing there.
  std::function<void()> cross;
  /// Called when the last byte has moved, with the cycle at which the job began.
  std::function<void(Cycles began)> land;
  /// For the waveform: the memory's latency, and the bytes' time at its full rate.
  Cycles latency = 0;
  double moving = 0;
};

class DmaInterface : public virtual sc_core::sc_interface {
 public:
  virtual void start(DmaJob job) = 0;
  /// Notified whenever a job has landed or failed.
  virtual const sc_core::sc_event& progress() const = 0;
  /// Rethrows what stopped the engine, if anything did.
  virtual void check() const = 0;
};

/// Moves data between the TCMs and the memories behind them while the tiles work. Loads and stores each have
/// a queue of their own, served in order. A job's bytes stream through the memory and the fabric at once.
class Dma : public sc_core::sc_module, public DmaInterface {
 public:
  SC_HAS_PROCESS(Dma);
  /// Jobs may cross the fabric only if `crosses`. The waveform may be null.
  Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, const Clock& clock, bool crosses,
      sc_core::sc_trace_file* waveform);

  void start(DmaJob job) override;
  const sc_core::sc_event& progress() const override { return progress_; }
  void check() const override;

 private:
  struct Queued {
    DmaJob job;
    Cycles ready = 0;
  };
  struct Channel {
    std::deque<Queued> queue;
    sc_core::sc_event arrival;
    std::function<void()> crossing;  ///< Of the job in hand, until it is across.
    sc_core::sc_event crossing_changed;
    std::optional<Gauge> gauge;
  };

  void serve_loads() { serve(channels_[0]); }
  void serve_stores() { serve(channels_[1]); }
  void cross_with_loads() { cross(channels_[0]); }
  void cross_with_stores() { cross(channels_[1]); }
  void serve(Channel& channel);
  void cross(Channel& channel);
  /// Keeps what the work throws for check().
  void attempt(const std::function<void()>& work);

  DmaSpec spec_;
  Clock clock_;
  std::array<Channel, 2> channels_;
  sc_core::sc_event progress_;
  std::exception_ptr failure_;
};

}  // namespace tilesim::memory
