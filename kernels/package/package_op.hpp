#pragma once

#include "kernels/package/definition.hpp"

namespace tilesim::kernels {

/// Adds a node. `parameters` holds all of the op's.
Tensors add_package_op(const OpDefinition& op, const Tensors& inputs, const package::Parameters& parameters);

bool is_package_op(const Op& op, const OpDefinition& definition, const package::Parameters& parameters);

/// Refuses gradient terms that name unknown ops or tensors.
void check_gradient(const OpDefinition& op);

}  // namespace tilesim::kernels
