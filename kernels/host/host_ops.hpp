#pragma once

#include "kernels/core/op.hpp"

// Where a program meets the host. These take no simulated time.
namespace tilesim::kernels {

/// The host writes a graph input here. The stream's number is the input's tensor id.
class FromHost : public Op {
 public:
  explicit FromHost(int stream) : stream_(stream) {}
  std::string name() const override { return "from_host"; }
  Types infer(const Types& /*inputs*/) const override { return {}; }
  bool has_side_effects() const override { return true; }
  bool is_view() const override { return true; }
  Values lower(const Lowering& lowering) const override;

 private:
  int stream_;
};

/// The host reads a tensor here, which keeps it alive until then.
class ToHost : public Op {
 public:
  explicit ToHost(int stream) : stream_(stream) {}
  std::string name() const override { return "to_host"; }
  Types infer(const Types& /*inputs*/) const override { return {}; }
  bool has_side_effects() const override { return true; }
  bool is_view() const override { return true; }
  Values lower(const Lowering& lowering) const override;

 private:
  int stream_;
};

}  // namespace tilesim::kernels
