#pragma once

#include "frontends/load_options.hpp"

namespace tilesim::frontends {

/// Reads a bundled model or a file with the front end that its name calls for.
compiler::Model load_model(const std::string& name_or_path, const LoadOptions& options);

}  // namespace tilesim::frontends
