#pragma once

#include "frontends/import/stored_tensor.hpp"
#include "frontends/keras/child_reader.hpp"

namespace tilesim::frontends {

/// An HDF5 file in memory. Refuses one with a link, a dataset or a filter that leads outside it.
class Hdf5File {
 public:
  explicit Hdf5File(std::string content);

  /// Of all groups and datasets, without the leading slash.
  const std::vector<std::string>& paths() const { return paths_; }
  /// An attribute's strings. None if it or its object is missing.
  std::vector<std::string> texts(const std::string& path, const std::string& attribute) const;
  StoredTensor tensor(const std::string& path) const;

 private:
  ChildReader::Message ask(const ChildReader::Message& question) const;

  ChildReader reader_;
  std::vector<std::string> paths_;
};

/// What so many bytes of a compressed file may unpack to.
Bytes most_unpacked_bytes(Bytes packed);

}  // namespace tilesim::frontends
