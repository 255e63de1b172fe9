#pragma once

#include "graph/iteration_space.hpp"
#include "graph/window.hpp"

namespace tilesim::kernels {

/// An IndexMap's window for a kernel that slides over so many elements.
inline auto sliding(const Slide& slide, Index input_extent) {
  return [=](Interval outputs) {
    const Slide::Part part = slide.part(input_extent, outputs.begin, outputs.extent);
    return Interval{part.input_begin, part.input_extent};
  };
}

}  // namespace tilesim::kernels
