#pragma once

#include "sim/config/key_table.hpp"
#include "sim/config/settings.hpp"
#include "sim/frontends/model.hpp"

namespace tilesim::sim {

KeyTable plan_keys(kernels::PlanOptions& plan);
KeyTable training_keys(Training& training);

/// The `plan` of a file, if it has one, under the `plan.` settings.
kernels::PlanOptions read_plan(const Settings& settings, const Field* section = nullptr);

/// The same for `training`; nothing if neither has a key. `loss` is the command line's, which wins.
std::optional<Training> read_training(const Settings& settings, const std::string& loss,
                                      const Field* section = nullptr);

/// "optimized" or "generic".
kernels::Implementation read_implementation(const Field& value);

}  // namespace tilesim::sim
