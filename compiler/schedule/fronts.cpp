#include "compiler/schedule/fronts.hpp"

#include "base/parallel.hpp"

namespace tilesim::compiler {
namespace {

std::string cache_key(const Op& op, const Types& inputs, const Types& outputs) {
  std::string key = op.plan_key();
  if (key.empty()) return key;
  for (const auto* types : {&inputs, &outputs}) {
    for (const memory::TensorType& type : *types) key += to_string(type);
  }
  return key;
}

bool has_empty_tensor(const Types& types) {
  return std::ranges::any_of(types, [](const memory::TensorType& type) { return type.shape.product() == 0; });
}

}  // namespace

Fronts::Fronts(const PlacementJob& job) : job_(job), planned_{{"", {}}} {
  std::vector<std::pair<const Node*, Front*>> work;
  for (const Node& node : job.graph.nodes()) {
    const Types inputs = job.graph.types(node.inputs);
    const Types outputs = job.graph.types(node.outputs);
    const auto [entry, is_new] = planned_.try_emplace(cache_key(*node.op, inputs, outputs));
    if (is_new && !has_empty_tensor(inputs) && !has_empty_tensor(outputs))
      work.emplace_back(&node, &entry->second);
  }
  if (job.progress) job.progress("planning", 0);
  parallel_for(std::ssize(work), [&](Index item) {
    const Node& node = *work[item].first;
    *work[item].second = at_place(job.graph.place_of(node.origin.layer), [&] {
      return node.op->variants(
          {job.target, job.plan, job.graph.types(node.inputs), job.graph.types(node.outputs)});
    });
  });
}

const Front& Fronts::of(const Op& op, const Types& inputs, const Types& outputs) {
  const auto [entry, is_new] = planned_.try_emplace(cache_key(op, inputs, outputs));
  if (is_new) entry->second = op.variants({job_.target, job_.plan, inputs, outputs});
  return entry->second;
}

const Front& Fronts::of(const Node& node) {
  return of(*node.op, job_.graph.types(node.inputs), job_.graph.types(node.outputs));
}

const Variant* fastest_within(const Front& front, Bytes bytes) {
  if (front.empty()) return nullptr;
  const auto found =
      std::ranges::find_if(front, [&](const auto& variant) { return variant.temporary_bytes <= bytes; });
  return found == front.end() ? &front.back() : &*found;
}

}  // namespace tilesim::compiler
