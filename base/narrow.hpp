#pragma once

#include <cmath>

#include "base/error.hpp"

namespace tilesim {

/// Refuses a finite value that would become infinite.
inline float narrow_to_float(double wide) {
  const auto narrow = static_cast<float>(wide);
  if (std::isfinite(wide) && std::isinf(narrow)) refuse("it holds {}, which float32 does not", wide);
  return narrow;
}

}  // namespace tilesim
