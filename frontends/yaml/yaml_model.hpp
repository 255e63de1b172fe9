#pragma once

#include "frontends/load_options.hpp"

namespace tilesim::frontends {

/// Reads tilesim's own model format, which docs/model-format.md describes.
compiler::Model load_yaml_model(const std::string& path, const LoadOptions& options);

/// The same for a model that another file holds, or that read_model_file() gave. `place` is for messages.
compiler::Model load_yaml_document(const Field& document, const std::string& place,
                                   const LoadOptions& options);

}  // namespace tilesim::frontends
