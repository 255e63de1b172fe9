#include "compiler/lowering/fronts.hpp"

#include "base/parallel.hpp"

namespace tilesim::compiler {
namespace {

bool has_empty_tensor(const Types& types) {
  return std::ranges::any_of(types, [](const memory::TensorType& type) { return type.shape.product() == 0; });
}

}  // namespace

Front Fronts::plan(const Kind& kind) const {
  if (has_empty_tensor(kind.inputs) || has_empty_tensor(kind.outputs)) return {};
  return at_place(job_.graph.place_of(job_.graph.nodes()[kind.node].origin.layer), [&] {
    return kind.op->variants({job_.target, job_.plan, kind.inputs, kind.outputs});
  });
}

void Fronts::plan_all(const std::vector<Kind>& kinds) {
  std::vector<std::pair<const Kind*, Front*>> work;
  for (const Kind& kind : kinds) {
    const auto [entry, is_new] = memo_.whole.try_emplace(fingerprint_of(*kind.op, kind.inputs));
    if (is_new) work.emplace_back(&kind, &entry->second);
  }
  parallel_for(std::ssize(work), [&](Index item) { *work[item].second = plan(*work[item].first); });
}

const Front& Fronts::of(const Kind& kind) {
  const auto [entry, is_new] = memo_.whole.try_emplace(fingerprint_of(*kind.op, kind.inputs));
  if (is_new) entry->second = plan(kind);
  return entry->second;
}

const Variant* Fronts::fastest(const Op& op, const Types& inputs, const Types& outputs) {
  const auto [entry, is_new] = memo_.fastest.try_emplace(fingerprint_of(op, inputs));
  Front& front = entry->second;
  if (is_new && !has_empty_tensor(inputs) && !has_empty_tensor(outputs))
    front = op.variants({job_.target, job_.plan, inputs, outputs, true});
  return front.empty() ? nullptr : front.data();
}

const Variant* fastest_within(const Front& front, Bytes bytes) {
  if (front.empty()) return nullptr;
  const auto found =
      std::ranges::find_if(front, [&](const auto& variant) { return variant.temporary_bytes <= bytes; });
  return found == front.end() ? &front.back() : &*found;
}

}  // namespace tilesim::compiler
