#pragma once

#include "base/yaml/key_table.hpp"
#include "base/yaml/settings.hpp"
#include "compiler/model.hpp"

namespace tilesim::frontends {

KeyTable plan_keys(graph::PlanOptions& plan);
KeyTable training_keys(compiler::Training& training);

/// The `plan` of a file, if it has one, under the `plan.` settings.
graph::PlanOptions read_plan(const Settings& settings, const Field* section = nullptr);

/// The same for `training`; nothing if neither has a key. `loss` is the command line's, which wins.
std::optional<compiler::Training> read_training(const Settings& settings, const std::string& loss,
                                                const Field* section = nullptr);

/// "optimized" or "generic".
graph::Implementation read_implementation(const Field& value);

}  // namespace tilesim::frontends
