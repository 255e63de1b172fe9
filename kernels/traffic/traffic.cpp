// A synthetic exchange, for studying the fabric.
#include "kernels/core/layer.hpp"
#include "kernels/core/program_builder.hpp"

namespace tilesim::kernels {
namespace {

enum class Pattern { Broadcast, Gather, Scatter, AllToAll, Permutation };

/// Takes a payload of [senders, receivers, bytes], where an axis that the pattern lacks has extent 1.
class Traffic : public Op {
 public:
  Traffic(Pattern pattern, int tiles) : pattern_(pattern), tiles_(tiles) {}

  Dims payload_shape(Bytes bytes) const {
    const bool many_senders = pattern_ != Pattern::Broadcast && pattern_ != Pattern::Scatter;
    const bool own_messages = pattern_ == Pattern::Scatter || pattern_ == Pattern::AllToAll;
    return {many_senders ? tiles_ : 1, own_messages ? tiles_ : 1, bytes};
  }

  std::string name() const override { return "traffic"; }
  Types infer(const Types& inputs) const override { return inputs; }
  bool has_side_effects() const override { return true; }

  Values lower(const Lowering& lowering) const override {
    const Value& payload = lowering.inputs[0];
    const Dims& shape = payload.shape();
    std::vector<memory::AxisCuts> cuts = Grid::single(shape).cuts();
    cuts[0] = memory::cut_evenly(shape[0], shape[0], 1);
    if (lowering.builder.is_unplaced(payload)) lowering.builder.place(payload, {Grid(shape, cuts)});
    if (pattern_ == Pattern::Permutation) {
      for (memory::Cut& cut : cuts[0]) cut.tile = (cut.tile + tiles_ / 2) % tiles_;
    } else {
      cuts[0] = {{0, shape[0], 0}};
      cuts[1] = memory::cut_evenly(shape[1], shape[1], 1);
    }
    const std::vector<int> copies = memory::tile_steps(pattern_ == Pattern::Broadcast ? tiles_ : 1, 1);
    lowering.builder.gather({{payload, {Grid(shape, cuts, copies)}}});
    return {payload};
  }

 private:
  Pattern pattern_;
  int tiles_;
};

Tensors build_traffic(const LayerCall& layer) {
  const auto pattern = static_cast<Pattern>(
      layer.choice("pattern", {"broadcast", "gather", "scatter", "all_to_all", "permutation"}));
  const Index available = layer.target->tiles.count;
  const Index tiles = layer.has("tiles") ? layer.positive("tiles") : available;
  if (tiles > available) layer.reject("tiles", fmt::format("the chip has only {}", available));
  const auto op = std::make_shared<Traffic>(pattern, static_cast<int>(tiles));
  const TensorType bytes{DType::Bool, op->payload_shape(layer.positive("bytes"))};
  return layer.graph().add(op, {layer.graph().state(layer.name + "/payload", bytes)});
}

const RegisterLayer kTrafficLayer({
    .name = "traffic",
    .summary = "A synthetic exchange among the first tiles of a chip.",
    .least_inputs = 0,
    .most_inputs = 0,
    .parameters = {{"pattern", "", "broadcast, gather, scatter, all_to_all or permutation"},
                   {"tiles", "none", "how many take part; default: all"},
                   {"bytes", "", "for each peer"}},
    .build = build_traffic,
});

}  // namespace
}  // namespace tilesim::kernels
