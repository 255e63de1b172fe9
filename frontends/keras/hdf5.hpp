#pragma once

#include "frontends/import/stored_tensor.hpp"

namespace tilesim::frontends {

/// An HDF5 file in memory. Refuses one with a link, a dataset or a filter that leads outside it.
class Hdf5File {
 public:
  explicit Hdf5File(std::string content);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  /// Of all groups and datasets, without the leading slash.
  const std::vector<std::string>& paths() const { return paths_; }
  /// An attribute's strings. None if it or its object is missing.
  std::vector<std::string> texts(const std::string& path, const std::string& attribute) const;
  StoredTensor tensor(const std::string& path);

 private:
  std::int64_t file_ = -1;
  Bytes size_ = 0;
  Bytes unpacked_ = 0;
  std::vector<std::string> paths_;
};

/// What so many bytes of a compressed file may unpack to.
Bytes most_unpacked_bytes(Bytes packed);

}  // namespace tilesim::frontends
