#pragma once

#include "graph/op.hpp"

// Where a program meets the host. These take no simulated time.
namespace tilesim::kernels {

class HostOp : public Op {
 public:
  explicit HostOp(int stream) : stream_(stream) {}
  void describe(Fingerprint& print) const override { print.add(stream_); }
  Types infer(const Types& /*inputs*/) const override { return {}; }
  bool has_side_effects() const override { return true; }
  bool is_view() const override { return true; }

 protected:
  int stream_;
};

/// The host writes a graph input here. The stream's number is the input's tensor id.
class FromHost : public HostOp {
 public:
  using HostOp::HostOp;
  std::string name() const override { return "from_host"; }
  Values lower(const Lowering& lowering) const override;
};

/// The host reads a tensor here, which keeps it alive until then.
class ToHost : public HostOp {
 public:
  using HostOp::HostOp;
  std::string name() const override { return "to_host"; }
  Values lower(const Lowering& lowering) const override;
};

}  // namespace tilesim::kernels
