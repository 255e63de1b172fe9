#include "tests/support/simulate.hpp"

#include <cmath>
#include <limits>

#include "sim/config/architecture.hpp"

namespace tilesim::testing {

Index pick(Random& random, Index least, Index most) {
  return least + static_cast<Index>(random() % (most - least + 1));
}

tiles::Target preset(const std::string& name, const std::vector<std::string>& settings) {
  Settings parsed;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    parsed[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return sim::load_target(name, parsed);
}

tiles::Target random_machine(Random& random) {
  static const tiles::Target mk2 = preset("ipu-mk2");
  tiles::Target target = mk2;
  target.tiles.count = static_cast<int>(pick(random, 0, 3) == 0 ? pick(random, 1, 3) : pick(random, 4, 96));
  target.tiles.vector.workers = pick(random, 1, 6);
  tiles::MatrixUnitSpec& matrix = target.tiles.matrix;
  for (tiles::MatrixMode& mode : matrix.modes) {
    mode.block_in = Index{1} << pick(random, 1, 4);
    mode.block_out = Index{1} << pick(random, 1, 4);
  }
  matrix.units = pick(random, 1, 2);
  matrix.load_overlaps = pick(random, 0, 1) == 1;
  matrix.output_stage = pick(random, 0, 1) == 1;
  matrix.packs_operands = pick(random, 0, 1) == 1;
  // With cheap steps, even small ops are split over many tiles.
  if (pick(random, 0, 2) > 0) {
    target.fabric = {.bytes_per_cycle = 256, .paired_receive = pick(random, 0, 1) == 1};
    target.tiles.vector.issue_cycles = 1;
  }
  return target;
}

memory::HostTensor random_tensor(Random& random, const memory::TensorType& type) {
  std::vector<double> values(type.shape.product());
  for (double& value : values) value = static_cast<double>(pick(random, -8, 8)) / 8;
  return memory::HostTensor::from_doubles(type.dtype, type.shape, values);
}

Simulated simulate(const compiler::Model& model, const tiles::Target& target,
                   const compiler::Request& request, const sim::NamedTensors& feeds) {
  sim::Session session(model, target, request, {.values = true});
  sim::StepResult result = session.step(feeds);
  return {std::move(result.values), std::move(result.gradients), session.report()};
}

traces::Report time_model(const compiler::Model& model, const tiles::Target& target,
                          const compiler::Request& request) {
  sim::Session session(model, target, request);
  session.step();
  return session.report();
}

double largest_error(const memory::HostTensor& got, const std::vector<double>& want) {
  const std::vector<double> values = got.doubles();
  if (values.size() != want.size()) return std::numeric_limits<double>::infinity();
  double largest = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(values[i] - want[i]));
  }
  return largest;
}

}  // namespace tilesim::testing
