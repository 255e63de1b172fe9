#pragma once

#include <set>

#include "compiler/executable.hpp"
#include "sim/runtime/session.hpp"
#include "tiles/host.hpp"

namespace tilesim::sim {

/// The host's end of the program's streams: feeds go in, fetches come out.
class HostData : public tiles::Host {
 public:
  HostData(const compiler::Executable& executable, std::uint64_t seed);

  /// Whether the replicas have different values of this tensor, so that the host's has a leading axis for
  /// them.
  bool is_per_replica(graph::TensorId id) const;

  /// Checks the feeds of the next step, keeps the inputs, and returns the weights among them in their own
  /// types.
  std::map<graph::TensorId, memory::HostTensor> accept(const NamedTensors& feeds);
  StepResult take_result();
  /// From each copy's part of a tensor to each replica's whole, or to the one that all replicas share.
  std::vector<memory::HostTensor> join(graph::TensorId id, const graph::Divided& divided,
                                       std::span<const memory::HostTensor> parts) const;
  const std::set<std::string>& drawn_inputs() const { return drawn_; }

  memory::HostTensor provide(int stream, const tiles::RunPosition& position) override;
  void receive(int stream, const tiles::RunPosition& position, memory::HostTensor tensor) override;

 private:
  graph::TensorId find_feedable(const std::string& name) const;
  memory::HostTensor whole_input(graph::TensorId id, const tiles::RunPosition& position);

  const compiler::Executable& executable_;
  std::uint64_t seed_;
  std::map<graph::TensorId, memory::HostTensor> inputs_;
  std::set<std::string> drawn_;
  std::set<graph::TensorId> unshared_weights_;
  /// By stream, micro-batch and copy.
  std::map<int, std::map<Index, std::vector<memory::HostTensor>>> received_;
};

}  // namespace tilesim::sim
