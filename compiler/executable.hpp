#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/request.hpp"
#include "compiler/summary.hpp"
#include "graph/rewrite.hpp"
#include "tiles/loaded_program.hpp"

namespace tilesim::compiler {

/// A tensor that the program sends to the host. Its place in Executable::sent is its stream's number.
struct SentTensor {
  enum class Kind { Output, Value, Gradient };  ///< The host drops an Output, which nobody asked for.
  Kind kind = Kind::Output;
  std::string name;
  TensorId tensor = -1;
  Divided divided;
};

/// One chip's program.
struct Stage {
  tiles::LoadedProgram loaded;
  /// The weights, state and constants that the host puts in place before the first step.
  std::map<TensorId, tiles::VariableId> residents;
  std::map<int, std::string> layer_plans;  ///< How each layer's first product is split.
  traces::Decisions decisions;
  /// What the planner expects of one run, without waits for other chips; and each layer's part of that.
  double expected_cycles = 0;
  std::map<int, double> layer_cycles;
  Index steps_lowered = 0;  ///< Also those of the programs that it was preferred to.
};

struct Executable {
  Model model;  ///< Its graph has been through the passes.
  tiles::Target target;
  GraphSummary summary;  ///< Of the graph with its backward pass, before anything was fused or decomposed.
  std::vector<SentTensor> sent;
  std::vector<Stage> stages;
  RewriteLog rewritten;
  Index steps_lowered = 0;  ///< Over all stages and attempts: a measure of the host's time.

  bool fits() const {
    return std::ranges::all_of(stages,
                               [&](const Stage& stage) { return stage.loaded.allocation.fits(target); });
  }
};

/// Runs the passes in order. With `values`, the programs keep every variable's addresses.
Executable compile(Model model, const tiles::Target& target, const Request& request, bool values);

}  // namespace tilesim::compiler
