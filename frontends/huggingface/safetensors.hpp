#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "memory/host_tensor.hpp"

namespace tilesim::frontends {

/// One tensor of a safetensors file. Its bytes are mapped, and so read only when they are touched.
struct MappedTensor {
  std::string file;
  std::string name;
  std::string type;  ///< "BF16".
  std::vector<Index> shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> mapping;

  /// Refuses one that holds no floats, or has another shape.
  void check(const Dims& wanted) const;
  /// Of a tensor that has been checked. 64-bit floats become float32.
  memory::HostTensor read() const;
};

using Checkpoint = std::map<std::string, MappedTensor>;

Checkpoint map_safetensors(const std::string& path);

/// The folder's model.safetensors, or the shards that its index names. Nothing if it has neither.
std::optional<Checkpoint> map_checkpoint(const std::string& folder);

}  // namespace tilesim::frontends
