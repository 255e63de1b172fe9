#pragma once

#include "frontends/import/dialect.hpp"

namespace tilesim::frontends {

/// A GraphDef: binary, text, inside an event file, or in a SavedModel.
compiler::Model load_tensorflow_model(const std::string& path, const LoadOptions& options);

/// Tells placeholders, constants, variables and aliases from ops, finds each variable's initialiser, and
/// chooses the outputs. The nodes need only their names, ops, inputs and attributes.
void classify_nodes(SourceGraph& source);

const Dialect& tensorflow_dialect();

// Each file of rules adds its own.
void add_tensorflow_arrays(Dialect& ops);
void add_tensorflow_math(Dialect& ops);
void add_tensorflow_networks(Dialect& ops);

}  // namespace tilesim::frontends
