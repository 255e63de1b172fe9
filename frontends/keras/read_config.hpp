#pragma once

#include "frontends/import/source_graph.hpp"
#include "frontends/keras/file.hpp"

namespace tilesim::frontends {

/// Adds a node for each call of a layer, with nested models and wrappers written out.
///
/// Its attributes are the layer's config and the call's constant arguments, without the nulls. An object
/// gives KEY its class, and KEY.NAME each value of its own config. A positional argument's key is "argument
/// N". For an argument that holds tensors, tensors.KEY lists their positions among the node's inputs.
void read_keras_config(const KerasFile& file, SourceGraph& source);

}  // namespace tilesim::frontends
