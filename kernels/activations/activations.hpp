#pragma once

#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {

/// By its Keras name, such as "relu"; "linear" returns x. Refuses others.
Tensor activate(Tensor x, const std::string& activation);
/// The same as a formula. Nothing for softmax and log_softmax, which read a whole row.
std::optional<Expr> activation_formula(const Expr& x, const std::string& activation);

}  // namespace tilesim::kernels
