#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tilesim::sim {

/// Rows of data for one input.
struct DataFile {
  std::string path;
  memory::HostTensor rows;
  bool holds_pixels = false;  ///< An IDX file of images, a byte for each pixel.
};

/// Reads a .npy or an IDX file, gzipped or not; its content says which.
DataFile read_data_file(const std::string& path);

/// Gives the rows the input's shape: pixels are divided by 255, labels become one-hot, and rows are reshaped.
/// Each conversion adds a note.
memory::HostTensor fit_to_input(DataFile file, const graph::TensorInfo& input,
                                std::vector<std::string>& notes);

}  // namespace tilesim::sim
