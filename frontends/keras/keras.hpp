#pragma once

#include "frontends/import/dialect.hpp"

namespace tilesim::frontends {

/// What Keras's model.to_json() writes.
compiler::Model load_keras_model(const std::string& path, const LoadOptions& options);

/// A node for each call of a layer. Its attributes are the layer's config without the nulls; an object in it
/// gives KEY its class, and KEY.NAME each value of its own config.
SourceGraph read_keras_model(const std::string& path);

/// The attribute that marks a layer's second call and later ones.
inline constexpr const char* kSharedLayer = "shared";

const Dialect& keras_dialect();

}  // namespace tilesim::frontends
