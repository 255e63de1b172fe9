#pragma once

#include "base/yaml/key_table.hpp"
#include "memory/dtype.hpp"

namespace tilesim::memory {

/// A key that takes one of the allowed types. An optional member also takes "default".
Key dtype_key(std::string name, std::variant<DType*, std::optional<DType>*> member,
              const std::vector<DType>& allowed, std::string help);

}  // namespace tilesim::memory
