#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <array>
#include <deque>
#include <exception>
#include <functional>
#include <vector>

#include "memory/clock.hpp"
#include "memory/specs.hpp"

namespace tilesim::memory {

struct DmaJob {
  bool to_main = false;
  Bytes address = 0;  ///< Of the variable in main memory.
  Bytes region = 0;   ///< Its size.
  Bytes bytes = 0;    ///< On the bus; short runs count as whole bursts.
  /// Called when the last byte has moved, with the cycle at which the job began.
  std::function<void(Cycles began)> land;
};

class DmaInterface : public virtual sc_core::sc_interface {
 public:
  virtual void start(DmaJob job) = 0;
  /// Moves a job's bytes over the bus at once, in the calling process, and without landing it.
  virtual void move(const DmaJob& job) = 0;
  /// Notified whenever a job has landed or failed.
  virtual const sc_core::sc_event& progress() const = 0;
  /// Rethrows what stopped the engine, if anything did.
  virtual void check() const = 0;
  /// Main memory's own bytes, by TLM's direct memory interface.
  virtual std::byte* main_bytes(Bytes address, Bytes length) = 0;
};

/// Moves data between main memory and the TCMs while the tiles work. Loads and stores each have a queue of
/// their own, served in order.
class Dma : public sc_core::sc_module, public DmaInterface {
 public:
  tlm_utils::simple_initiator_socket<Dma> socket{"socket"};

  SC_HAS_PROCESS(Dma);
  Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, const Clock& clock, bool values);

  void start(DmaJob job) override;
  void move(const DmaJob& job) override;
  const sc_core::sc_event& progress() const override { return progress_; }
  void check() const override;
  std::byte* main_bytes(Bytes address, Bytes length) override;

 private:
  struct Queued {
    DmaJob job;
    Cycles ready = 0;
  };
  struct Channel {
    std::deque<Queued> queue;
    sc_core::sc_event arrival;
  };

  void serve_loads() { serve(channels_[0]); }
  void serve_stores() { serve(channels_[1]); }
  void serve(Channel& channel);

  DmaSpec spec_;
  Clock clock_;
  bool values_;
  std::vector<std::byte> scratch_;
  std::array<Channel, 2> channels_;
  sc_core::sc_event progress_;
  std::exception_ptr failure_;
};

}  // namespace tilesim::memory
