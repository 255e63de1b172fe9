// The ops that need no schedule.
#include "kernels/collectives/collectives.hpp"
#include "kernels/collectives/link_steps.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

constexpr int kNobody = -1;

tiles::Pick from_table(std::vector<int> table) {
  return [table = std::move(table)](int replica, Index) { return table[replica]; };
}

class Permute : public BetweenReplicas {
 public:
  /// For each replica, whom it sends to and whom it receives from.
  Permute(std::vector<int> targets, std::vector<int> sources)
      : targets_(std::move(targets)), sources_(std::move(sources)) {}

  std::string name() const override { return "collective_permute"; }
  void describe(Fingerprint& print) const override { print.add(targets_); }
  Types infer(const Types& inputs) const override { return inputs; }
  Tensors gradient(const Backward& backward) const override {
    return {emit<Permute>(backward.output_gradients, sources_, targets_)};
  }

  OpPtr for_each_shard(int shards) const override {
    const auto widened = [&](const std::vector<int>& replicas) {
      std::vector<int> chips;
      for (const int replica : replicas) {
        for (int shard = 0; shard < shards; ++shard)
          chips.push_back(replica == kNobody ? kNobody : replica * shards + shard);
      }
      return chips;
    };
    return std::make_shared<Permute>(widened(targets_), widened(sources_));
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Value value = sendable(builder, lowering.inputs[0]);
    const Slot result = Slot::whole(builder, add_result(lowering, value.type()));
    if (std::ranges::count(sources_, kNobody) > 0) clear(lowering, result);
    Round round(builder);
    round.add(value, from_table(targets_), result, from_table(sources_));
    wait_for(builder, round.start(builder));

    std::vector<std::pair<int, int>> pairs;
    for (int replica = 0; replica < std::ssize(targets_); ++replica) {
      if (targets_[replica] != kNobody) pairs.emplace_back(replica, targets_[replica]);
    }
    const Bytes bytes = value.type().bytes();
    builder.program().collectives.push_back(
        {builder.label.node, name(), "direct", std::ssize(targets_), bytes, 1,
         whole_cycles(busiest_link_messages(pod_of(lowering), pairs) * static_cast<double>(bytes))});
    return {result.value(builder)};
  }

 private:
  static void clear(const Lowering& lowering, Slot flat) {
    const DType dtype = lowering.outputs[0].dtype;
    const Index parts =
        ceil_div(lowering.outputs[0].bytes(), working_bytes(lowering.builder.target(), lowering.options));
    for (const memory::Cut& part : memory::cut_evenly(flat.box.extent[0], parts, 1)) {
      flat.box = {{part.begin}, {part.size()}};
      flat.write(lowering.builder, Value::uniform({dtype, flat.box.extent}, 0));
    }
  }

  std::vector<int> targets_;
  std::vector<int> sources_;
};

class OwnRow : public Op {
 public:
  explicit OwnRow(int stride) : stride_(stride) {}

  std::string name() const override { return "own_row"; }
  void describe(Fingerprint& print) const override { print.add(stride_); }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, inputs[0].shape.erased(0)}}; }
  bool varies() const override { return true; }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    IterationSpace space = IterationSpace::elementwise(inputs[0].shape.erased(0), infer(inputs));
    space.inputs[0].insert(space.inputs[0].begin(), IndexMap{});
    return space;
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Index rows = lowering.inputs[0].shape()[0];
    const Value row =
        pick_along(sendable(builder, lowering.inputs[0]), 0,
                   [stride = stride_, rows](int replica, Index) { return replica / stride % rows; });
    return {Value(builder.copy(row, builder.spread(row.type())), lowering.outputs[0])};
  }

 private:
  int stride_;
};

class Packed : public Op {
 public:
  std::string name() const override { return "pack"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return inputs; }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    return {builder.value_of(builder.copy(lowering.inputs[0], spread_turned(builder, lowering.outputs[0])))};
  }
};

}  // namespace

Tensor collective_permute(Tensor x, const std::vector<std::pair<Index, Index>>& pairs, int replicas) {
  std::vector<int> targets(replicas, kNobody);
  std::vector<int> sources(replicas, kNobody);
  for (const auto& [source, target] : pairs) {
    for (const Index replica : {source, target}) {
      if (replica < 0 || replica >= replicas)
        refuse("source_target_pairs names replica {}, which is out of range: plan.replicas is {}", replica,
               replicas);
    }
    if (targets[source] != kNobody) refuse("source_target_pairs repeats replica {} as a source", source);
    if (sources[target] != kNobody) refuse("source_target_pairs repeats replica {} as a target", target);
    targets[source] = static_cast<int>(target);
    sources[target] = static_cast<int>(source);
  }
  if (replicas == 1) return pairs.empty() ? fill(*x.graph, x.type(), 0) : reshape(x, x.shape());
  return reshape(emit<Permute>({reshape(x, {x.shape().product()})}, targets, sources), x.shape());
}

Tensor packed(Tensor x) { return emit<Packed>({x}); }

Tensor own_row(Tensor x, int stride) { return emit<OwnRow>({x}, stride); }

}  // namespace tilesim::kernels
