#pragma once

#include <cstdint>
#include <vector>

#include "memory/host_tensor.hpp"

// The leading axis that the host's tensors have where replicas differ.
namespace tilesim::sim {

memory::HostTensor take_replica(const memory::HostTensor& all, int replica);

/// A single replica's tensor gains no axis.
memory::HostTensor stack_replicas(std::vector<memory::HostTensor> tensors);

/// Far enough from the others that counting steps never leads from one to another.
inline std::uint64_t seed_of_replica(std::uint64_t seed, int replica) {
  constexpr int kBitsForSteps = 40;
  return seed + (static_cast<std::uint64_t>(replica) << kBitsForSteps);
}

}  // namespace tilesim::sim
