#pragma once

#include "base/yaml/settings.hpp"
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
  /// If the same program ran on a chip with those `arch.` settings.
  bool gains_with_hardware(const Settings& settings) const;
  bool gains_by_narrowing_weights() const;
  bool gains_by_doubling_batch() const;
  bool gains_by_doubling_micro_batches() const;
  bool gains_by_doubling_links() const;
  bool gains_with_replicas(int replicas) const;

 private:
  double share_of(traces::Activity activity) const;
  double share_saved_on(const tiles::Target& other) const;
  bool streams_mostly_weights() const;
  bool exchanges_only_gradients() const;
  /// Of one chip, at main memory's full rate.
  double cycles_to_move(Bytes bytes) const;
  /// If the bytes that last, and the others, grew by those factors.
  bool fits_with(double lasting_factor, double passing_factor) const;

  const tiles::Target& target_;
  const graph::PlanOptions& plan_;
  const traces::Report& report_;
  const compiler::Stage& busiest_;
  bool on_tiles_;
  bool has_caches_ = false;
};

}  // namespace tilesim::sim
