#pragma once

#include "frontends/import/dialect.hpp"

namespace tilesim::frontends {

/// A .keras or .h5 file, or what model.to_json() writes.
compiler::Model load_keras_model(const std::string& path, const LoadOptions& options);

const Dialect& keras_dialect();

// Each file of rules adds its own.
void add_keras_attention(Dialect& layers);
void add_keras_core(Dialect& layers);
void add_keras_images(Dialect& layers);
void add_keras_merges(Dialect& layers);
void add_keras_ops(Dialect& layers);
void add_keras_recurrent(Dialect& layers);

}  // namespace tilesim::frontends
