#pragma once

#include <random>
#include <string>
#include <vector>

#include "sim/runtime/session.hpp"

namespace tilesim::testing {

using Random = std::mt19937;

/// From `least` to `most`, both included.
Index pick(Random& random, Index least, Index most);

/// A preset with `--set` values such as "arch.tiles.count=7".
tiles::Target preset(const std::string& name, const std::vector<std::string>& settings = {});

/// An IPU with a few tiles, and other numbers of workers, block shapes and fabric rates.
tiles::Target random_machine(Random& random);

/// Multiples of 1/8 within [-1, 1], which every float type holds exactly.
memory::HostTensor random_tensor(Random& random, const memory::TensorType& type);

struct Simulated {
  sim::NamedTensors values;
  sim::NamedTensors gradients;
  traces::Report report;
};

/// Runs one step with values.
Simulated simulate(const compiler::Model& model, const tiles::Target& target,
                   const compiler::Request& request, const sim::NamedTensors& feeds = {});

/// Runs one step without values.
traces::Report time_model(const compiler::Model& model, const tiles::Target& target,
                          const compiler::Request& request = {});

/// The largest absolute difference; infinite if the sizes differ or a value is NaN.
double largest_error(const memory::HostTensor& got, const std::vector<double>& want);

}  // namespace tilesim::testing
