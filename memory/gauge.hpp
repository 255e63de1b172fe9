#pragma once

#include <systemc>

namespace tilesim::memory {

/// What a waveform shows of one engine. A job is busy for as long as it takes at the engine's full rate, and
/// stalled for the rest. Neither is set while the engine has no job.
class Gauge : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Gauge);
  Gauge(const sc_core::sc_module_name& module_name, sc_core::sc_trace_file* file) : sc_module(module_name) {
    SC_METHOD(update);
    sensitive << due_;
    dont_initialize();
    sc_core::sc_trace(file, busy_, std::string(name()) + ".busy");
    sc_core::sc_trace(file, stalled_, std::string(name()) + ".stalled");
  }

  /// The job is stalled for `waiting`, and then busy for `working`.
  void begin(const sc_core::sc_time& waiting, const sc_core::sc_time& working) {
    end();
    busy_from_ = sc_core::sc_time_stamp() + waiting;
    busy_to_ = busy_from_ + working;
    update();
  }

  void end() {
    due_.cancel();
    busy_ = stalled_ = false;
  }

 private:
  void update() {
    const sc_core::sc_time& now = sc_core::sc_time_stamp();
    busy_ = now >= busy_from_ && now < busy_to_;
    stalled_ = !busy_;
    if (now < busy_to_) due_.notify((busy_ ? busy_to_ : busy_from_) - now);
  }

  bool busy_ = false;
  bool stalled_ = false;
  sc_core::sc_time busy_from_;
  sc_core::sc_time busy_to_;
  sc_core::sc_event due_;
};

}  // namespace tilesim::memory
