#pragma once

#include "exchange/schedule.hpp"
#include "graph/op.hpp"
#include "kernels/collectives/collectives.hpp"

namespace tilesim::kernels {

/// A collective over equal groups, on a tensor whose first axis has a row for each member. An all-reduce
/// takes one axis of any length, and an all-gather one row.
class GroupOp : public Op {
 public:
  enum class Kind { AllToAll, AllReduce, AllGather, ReduceScatter };

  /// Sums are multiplied by `scale`.
  GroupOp(Kind kind, exchange::Groups groups, std::optional<CollectiveAlgorithm> algorithm, double scale = 1)
      : kind_(kind), groups_(std::move(groups)), algorithm_(algorithm), scale_(scale) {}

  std::string name() const override;
  void describe(Fingerprint& print) const override { print.add(kind_, groups_, algorithm_, scale_); }
  Types infer(const Types& inputs) const override;
  Tensors gradient(const Backward& backward) const override;
  bool varies() const override { return true; }
  Values lower(const Lowering& lowering) const override;

 private:
  Index members() const { return std::ssize(groups_.front()); }
  exchange::Schedule plan(const Lowering& lowering, Bytes bytes) const;

  Kind kind_;
  exchange::Groups groups_;
  std::optional<CollectiveAlgorithm> algorithm_;
  double scale_;
};

}  // namespace tilesim::kernels
