#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// Whether a change would speed up a finished run and still fit, without planning it. In doubt it says no.
class Forecast {
 public:
  Forecast(const compiler::Executable& executable, const traces::Report& report);

  /// Whether that share of the run's time is too much for the planner's next choices to lose again.
  static bool is_worth_a_flag(double share);

  /// If the tiles spared that share of those cycles, by layer. A layer still has to wait for its traffic.
  bool gains_by_saving(const std::map<int, double>& cycles, double share) const;
  bool gains_by_halving_traffic() const;
  bool streams_mostly_weights() const;
  bool gains_by_doubling_batch() const;
  bool gains_by_doubling_micro_batches() const;
  bool gains_by_doubling_links() const;
  bool gains_with_replicas(int replicas) const;

 private:
  double share_of(traces::Activity activity) const;
  /// Of one chip, at main memory's full rate.
  double cycles_to_move(Bytes bytes) const;
  /// If the bytes that last, and the others, grew by those factors.
  bool fits_with(double lasting_factor, double passing_factor) const;

  const tiles::Target& target_;
  const graph::PlanOptions& plan_;
  const traces::Report& report_;
  bool on_tiles_;
  bool has_caches_ = false;
};

}  // namespace tilesim::sim
