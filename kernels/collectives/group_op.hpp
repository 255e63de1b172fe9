#pragma once

#include "exchange/schedule.hpp"
#include "graph/op.hpp"
#include "kernels/collectives/collectives.hpp"

namespace tilesim::kernels {

/// A collective over equal groups, on a tensor whose first axis has a row for each member. An all-reduce
/// takes one axis of any length, and an all-gather one row.
class GroupOp : public BetweenReplicas {
 public:
  enum class Kind { AllToAll, AllReduce, AllGather, ReduceScatter };

  /// `among` has its team. Sums are multiplied by `scale`.
  GroupOp(Kind kind, Collective among, double scale = 1)
      : kind_(kind), among_(std::move(among)), scale_(scale) {}

  std::string name() const override;
  void describe(Fingerprint& print) const override {
    print.add(kind_, among_.team->digest(), among_.algorithm, among_.in_background, scale_);
  }
  Types infer(const Types& inputs) const override;
  Tensors gradient(const Backward& backward) const override;
  OpPtr for_each_shard(int shards) const override;
  bool runs_in_background(const tiles::Target& target, const PlanOptions& plan) const;
  std::vector<Form> forms(const Planning& planning) const override;
  Values lower(const Lowering& lowering) const override;

 private:
  Index members() const { return among_.team->members(); }
  const exchange::Schedule& plan(const Lowering& lowering) const;
  Cycles barrier_and_setup(const Lowering& lowering) const;
  Value lower_for_tiles(const Lowering& lowering, const exchange::Schedule& schedule) const;
  /// In engine_work.cpp.
  Value lower_for_engine(const Lowering& lowering, const exchange::Schedule& schedule) const;

  Kind kind_;
  Collective among_;
  double scale_;
};

}  // namespace tilesim::kernels
