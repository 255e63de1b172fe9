#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

using TensorValues = std::map<graph::TensorId, memory::HostTensor>;

/// Works out the weights that rules derived from other weights, by ordinary codelets on a machine of its own.
class PrecomputedWeights {
 public:
  PrecomputedWeights(const compiler::Executable& executable, std::uint64_t seed);

  /// Adds them to the weights that are about to be written: the first time, and whenever a source is among
  /// those.
  void add_to(TensorValues& written);

 private:
  const compiler::Executable& executable_;
  std::uint64_t seed_;
  TensorValues sources_;
  bool is_current_ = false;
};

}  // namespace tilesim::sim
