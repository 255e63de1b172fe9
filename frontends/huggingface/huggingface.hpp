#pragma once

#include "frontends/load_options.hpp"

namespace tilesim::frontends {

/// The config.json that a model's path stands for: the one in a folder or beside a checkpoint, or the file
/// itself if it names a `model_type`. Empty for any other path.
std::string find_huggingface_config(const std::string& path);

/// Takes the weights from the safetensors beside a file called config.json, if there are any.
compiler::Model load_huggingface_model(const std::string& config_path, const LoadOptions& options);

}  // namespace tilesim::frontends
