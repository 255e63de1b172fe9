#include <limits>

#include "memory/mapping.hpp"

namespace tilesim::memory {
namespace {

/// Tries the cuts of each axis in turn, outer axes with the most parts first.
class SpreadSearch {
 public:
  SpreadSearch(const Dims& grains, Index tiles) : grains_(grains), parts_(grains), best_(grains) {
    visit(0, tiles, 1);
  }

  const Dims& best() const { return best_; }

 private:
  /// A later, more fragmented split must shrink the cell to this share to win.
  static constexpr double kGain = 0.93;

  void visit(int axis, Index tiles, Index cell) {
    const Index rest = grains_.sub(axis, grains_.size()).product();
    const auto bound = static_cast<double>(cell * ceil_div(rest, tiles));
    if (bound >= smallest_ * kGain) return;
    if (axis == grains_.size()) {
      smallest_ = bound;
      best_ = parts_;
      return;
    }
    for (Index parts = std::min(tiles, grains_[axis]); parts >= 1; --parts) {
      const Index size = ceil_div(grains_[axis], parts);
      parts_[axis] = parts = ceil_div(grains_[axis], size);
      visit(axis + 1, tiles / parts, cell * size);
    }
  }

  Dims grains_;
  Dims parts_;
  Dims best_;
  double smallest_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Grid spread_evenly(const Dims& shape, int tiles, const Spread& spread) {
  const auto grain = [&](int axis) { return axis == shape.size() - 1 ? spread.grain : 1; };
  Dims grains = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    grains[axis] = spread.whole_axes.contains(axis) ? 1 : ceil_div(shape[axis], grain(axis));
  }
  const Index useful = std::clamp<Index>(shape.product() / spread.least_elements, 1, tiles);
  const Dims parts = SpreadSearch(grains, useful).best();
  const Dims strides = parts.strides();
  std::vector<AxisCuts> cuts;
  for (int axis = 0; axis < shape.size(); ++axis) {
    cuts.push_back(cut_evenly(shape[axis], parts[axis], static_cast<int>(strides[axis]), grain(axis)));
  }
  return {shape, std::move(cuts)};
}

}  // namespace tilesim::memory
