// Each output pixel is the image's pixel at an offset that `flow` gives. Any pixel may be needed, so the op
// cannot be cut.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <tilesim/op_package.hpp>

using namespace tilesim::package;

template <typename Image, typename Flow>
GraphStatus warp(Image& out, const Image& image, const Flow& flow) {
  const auto moved = [](Idx from, double by, Idx extent) {
    return std::clamp<Idx>(from + std::lround(by), 0, extent - 1);
  };
  for (Idx b = 0; b < out.dim(0); ++b) {
    for (Idx h = 0; h < out.dim(1); ++h) {
      for (Idx w = 0; w < out.dim(2); ++w) {
        const Idx row = moved(h, flow(b, h, w, 0), image.dim(1));
        const Idx column = moved(w, flow(b, h, w, 1), image.dim(2));
        for (Idx d = 0; d < out.dim(3); ++d) out(b, h, w, d) = image(b, row, column, d);
      }
    }
  }
  return GraphStatus::Success;
}

inline std::vector<Type> warp_shapes(const Call& call) {
  const Shape& image = call.inputs[0].shape;
  if (image.size() != 4 || call.inputs[1].shape != Shape{image[0], image[1], image[2], 2})
    throw std::invalid_argument("it takes an NHWC image, and two offsets for each pixel");
  return {call.inputs[0]};
}

// Assumed instructions for each vector. The vector unit's gather instruction reaches only the TCM.
constexpr double kByGather = 2;
constexpr double kByLoads = 8;
