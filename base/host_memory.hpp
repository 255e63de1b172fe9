#pragma once

#include <string>

#include "base/numbers.hpp"

namespace tilesim {

/// The least of the host's memory, this process's limit on its address space, and its control groups' limits,
/// which containers and Slurm set. `root` is the folder that holds proc/ and sys/.
Bytes usable_host_memory(const std::string& root = "/");

}  // namespace tilesim
