#include "sim/runtime/replica_axis.hpp"

#include "sim/runtime/rows.hpp"

namespace tilesim::sim {

memory::HostTensor take_replica(const memory::HostTensor& all, int replica) {
  memory::HostTensor own = take_rows(all, replica, 1);
  own.shape = own.shape.erased(0);
  return own;
}

memory::HostTensor stack_replicas(std::vector<memory::HostTensor> tensors) {
  memory::HostTensor all = std::move(tensors.front());
  if (tensors.size() > 1) all.shape = all.shape.inserted(0, std::ssize(tensors));
  for (std::size_t replica = 1; replica < tensors.size(); ++replica)
    all.bytes.insert(all.bytes.end(), tensors[replica].bytes.begin(), tensors[replica].bytes.end());
  return all;
}

}  // namespace tilesim::sim
