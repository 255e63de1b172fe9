// What replicas do with their gradients.
#include "compiler/passes/parallel/parallel.hpp"
#include "compiler/passes/training/optimizer.hpp"
#include "kernels/collectives/collectives.hpp"
#include "kernels/collectives/link_steps.hpp"
#include "kernels/collectives/unshared.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

using kernels::Expr;
using traces::Phase;

/// Gradients of one stage and one type that are reduced together.
struct Bucket {
  std::vector<Gradient*> members;
  Bytes bytes = 0;

  Origin origin() const { return {-1, Phase::Update, members.front()->origin.stage}; }
};

/// Gradients that are ready one after the other share a bucket. Those of unshared weights are in none: they
/// already hold the sum over all replicas' losses, and are only scaled here.
std::vector<Bucket> fill_buckets(Model& model, const tiles::Target& target, Gradients& gradients) {
  Graph& graph = model.graph;
  const Bytes size = std::min(model.plan.bucket_size, kernels::working_bytes(target, model.plan));
  const std::set<TensorId> unshared = kernels::unshared_weights(graph);
  std::vector<Bucket> buckets;
  std::map<std::tuple<int, memory::DType, memory::DType>, std::size_t> open;
  for (Gradient& gradient : gradients) {
    if (!gradient.of_weight || gradient.is_mean) continue;
    gradient.origin.phase = Phase::Update;
    const Tensor value = graph.tensor(gradient.value);
    if (unshared.contains(gradient.of)) {
      graph.origin = gradient.origin;
      gradient.value = map("scale", {value}, Expr::operand(0) * (1.0 / model.plan.replicas)).id;
      continue;
    }
    const auto [entry, is_new] =
        open.try_emplace({gradient.origin.stage, value.dtype(), graph.info(gradient.of).type.dtype});
    if (is_new || buckets[entry->second].bytes + value.type().bytes() > size) {
      entry->second = buckets.size();
      buckets.emplace_back();
    }
    buckets[entry->second].members.push_back(&gradient);
    buckets[entry->second].bytes += value.type().bytes();
  }
  return buckets;
}

/// The members' tensors end to end, with zeros up to a multiple of `grain` elements.
Tensor pack(Graph& graph, const Bucket& bucket, TensorId Gradient::*tensor, Index grain) {
  Tensors parts;
  for (const Gradient* member : bucket.members) {
    const Tensor part = graph.tensor(member->*tensor);
    parts.push_back(reshape(part, {part.shape().product()}));
  }
  const Tensor flat = parts.size() == 1 ? parts[0] : concat(parts, 0);
  const Index missing = round_up(flat.shape()[0], grain) - flat.shape()[0];
  const Tensor padded = missing == 0 ? flat : pad(flat, {0}, {missing});
  return parts.size() == 1 ? padded : packed(padded);
}

Tensors unpack(Tensor flat, const Bucket& bucket) {
  Tensors parts;
  Index start = 0;
  for (const Gradient* member : bucket.members) {
    const Dims& shape = flat.graph->info(member->of).type.shape;
    parts.push_back(
        reshape(slice(flat, 0, std::exchange(start, start + shape.product()), shape.product()), shape));
  }
  return parts;
}

void update_in_shards(Model& model, const Bucket& bucket, const kernels::Collective& among,
                      Updater& updater) {
  Graph& graph = model.graph;
  const int replicas = model.plan.replicas;
  graph.origin = bucket.origin();
  const Tensor mean = reduce_scatter(pack(graph, bucket, &Gradient::value, replicas), 0, among, true);
  const Tensor share =
      own_row(reshape(pack(graph, bucket, &Gradient::of, replicas), {replicas, mean.shape()[0]}),
              model.plan.shards());
  share.info().name = fmt::format("share of the bucket from {}", graph.info(bucket.members.front()->of).name);
  const Tensors updated = unpack(all_gather(updater.update(share, mean), 0, among), bucket);
  for (std::size_t i = 0; i < updated.size(); ++i) {
    graph.origin = bucket.members[i]->origin;
    const Tensor weight = graph.tensor(bucket.members[i]->of);
    map("assign", {weight, updated[i]}, kernels::MapResults{{Expr::operand(1), weight.dtype(), 0}});
  }
}

}  // namespace

Gradients average_replicas(Model& model, const tiles::Target& target, Gradients gradients) {
  const int replicas = model.plan.replicas;
  if (replicas == 1) return gradients;
  const kernels::Collective among = kernels::among_replicas(model.plan);
  for (const Bucket& bucket : fill_buckets(model, target, gradients)) {
    model.graph.origin = bucket.origin();
    // Padding takes a copy, which only a bucket of several needs anyway.
    const Tensor flat = pack(model.graph, bucket, &Gradient::value, bucket.members.size() > 1 ? replicas : 1);
    const Tensors means = unpack(all_reduce(flat, among, true), bucket);
    for (std::size_t i = 0; i < means.size(); ++i) bucket.members[i]->value = means[i].id;
  }
  return gradients;
}

bool shards_optimizer(const Model& model) {
  return model.training && model.plan.shard_optimizer && model.plan.replicas > 1;
}

void add_sharded_updates(Model& model, const tiles::Target& target, const Gradients& gradients) {
  Graph& graph = model.graph;
  Gradients trained = gradients;
  std::erase_if(trained, [&](const Gradient& gradient) {
    return !gradient.of_weight || !graph.info(gradient.of).trainable;
  });
  Updater updater(model, target);
  const kernels::Collective among = kernels::among_replicas(model.plan);
  for (const Bucket& bucket : fill_buckets(model, target, trained))
    update_in_shards(model, bucket, among, updater);
  const std::set<TensorId> unshared = kernels::unshared_weights(graph);
  for (const Gradient& gradient : trained) {
    if (!unshared.contains(gradient.of) && !gradient.is_mean) continue;
    graph.origin = {gradient.origin.layer, Phase::Update, gradient.origin.stage};
    updater.update(graph.tensor(gradient.of), graph.tensor(gradient.value));
  }
}

}  // namespace tilesim::compiler
