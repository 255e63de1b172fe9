#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/request.hpp"
#include "traces/report.hpp"

namespace tilesim::compiler {
struct Executable;
}

namespace tilesim::sim {

using memory::NamedTensors;

struct SessionOptions {
  bool values = false;
  std::uint64_t seed = 0;
  std::vector<int> traced_tiles;  ///< Fills Report::tile_details.
  std::string vcd_path;           ///< Without the ".vcd" that SystemC adds; empty for none.
  /// Without values, a program's chips share one process if there are at least so many.
  int share_from = 17;
  /// So many turns of a pipeline are traced step by step, to show how its stages interleave. None is skipped.
  Index traced_pipeline_turns = 128;
};

/// What one run of the program gave back. Empty without values.
struct StepResult {
  NamedTensors values;     ///< Request::fetches.
  NamedTensors gradients;  ///< Request::gradients.
};

/// A compiled model on a simulated machine. Weights stay in the machine's memory from one step to the next.
class Session {
 public:
  Session(compiler::Model model, const tiles::Target& target, const compiler::Request& request,
          const SessionOptions& options = {});
  Session(compiler::Executable executable, const SessionOptions& options);
  ~Session();

  /// Runs the program once. Feeds name inputs, or weights to overwrite; one of the wrong name, shape or range
  /// is refused. An input that is not fed is drawn from the seed, with a note. A model that does not fit is
  /// only timed.
  StepResult step(const NamedTensors& feeds = {});

  /// Of the last step.
  const traces::Report& report() const;

  /// The names of the weights, and the value that one has on the device now.
  std::vector<std::string> weight_names() const;
  memory::HostTensor read_weight(const std::string& name);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tilesim::sim
