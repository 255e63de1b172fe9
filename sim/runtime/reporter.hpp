#pragma once

#include "compiler/executable.hpp"
#include "sim/runtime/session.hpp"

namespace tilesim::sim {

/// Makes the report: what the compiler knows once, and the timing from each run's events.
class Reporter : public traces::EventSink {
 public:
  Reporter(const compiler::Executable& executable, const SessionOptions& options);

  /// Forgets the last run's timing.
  void begin_run();
  void end_run();
  void record(const traces::Event& event) override;
  void count(const traces::Event& event) override;
  traces::Report& report() { return report_; }

 private:
  const compiler::Executable& executable_;
  traces::Report report_;
};

}  // namespace tilesim::sim
