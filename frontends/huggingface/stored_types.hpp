#pragma once

#include "frontends/huggingface/config.hpp"
#include "frontends/huggingface/safetensors.hpp"

namespace tilesim::frontends {

/// What the configuration says, or else the type of the checkpoint's largest tensor, or else float32.
memory::DType float_type_of(const Config& config, const Checkpoint* checkpoint);

/// The type in which a `quantization_config` stores weights.
memory::DType quantised_type_of(const Field& quantization);

}  // namespace tilesim::frontends
