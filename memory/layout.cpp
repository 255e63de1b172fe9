#include "memory/layout.hpp"

namespace tilesim::memory {
namespace {

constexpr Bytes kChunkBytes = 2 * kKiB;
constexpr Index kChunkRows = 8;
constexpr Index kChunkDepth = 32;

Index chunk_columns(DType dtype) { return kChunkBytes / bytes_of(dtype, kChunkRows * kChunkDepth); }

/// Lower ranks gain leading axes; the axes before the last three make the batch.
Dims as_image(const Dims& dims, Index leading) {
  return Dims::filled(std::max(0, 4 - dims.size()), leading).joined(dims);
}

Dims chunk_counts(DType dtype, const Dims& image) {
  Dims counts = image;
  const int depth = image.size() - 1;
  counts[depth - 2] = ceil_div(image[depth - 2], kChunkRows);
  counts[depth - 1] = ceil_div(image[depth - 1], chunk_columns(dtype));
  counts[depth] = ceil_div(image[depth], kChunkDepth);
  return counts;
}

Index row_major(const Dims& extent, const Dims& index) {
  Index position = 0;
  for (int axis = 0; axis < extent.size(); ++axis) position = position * extent[axis] + index[axis];
  return position;
}

}  // namespace

Dims crouton_chunk(DType dtype) { return {kChunkRows, chunk_columns(dtype), kChunkDepth}; }

Bytes stored_bytes(Layout layout, DType dtype, const Dims& extent) {
  if (layout == Layout::Flat) return bytes_of(dtype, extent.product());
  return kChunkBytes * chunk_counts(dtype, as_image(extent, 1)).product();
}

Index stored_position(Layout layout, DType dtype, const Dims& extent, const Dims& index) {
  if (layout == Layout::Flat) return row_major(extent, index);
  const Index columns = chunk_columns(dtype);
  Dims chunk = as_image(index, 0);
  const int depth = chunk.size() - 1;
  const Index y = chunk[depth - 2] % kChunkRows;
  const Index x = chunk[depth - 1] % columns;
  const Index z = chunk[depth] % kChunkDepth;
  chunk[depth - 2] /= kChunkRows;
  chunk[depth - 1] /= columns;
  chunk[depth] /= kChunkDepth;
  // Two-byte elements of neighbouring columns alternate.
  const Index in_row = bits_of(dtype) == 16 ? (x / 2 * kChunkDepth + z) * 2 + x % 2 : x * kChunkDepth + z;
  const Index number = row_major(chunk_counts(dtype, as_image(extent, 1)), chunk);
  return (number * kChunkRows + y) * columns * kChunkDepth + in_row;
}

}  // namespace tilesim::memory
