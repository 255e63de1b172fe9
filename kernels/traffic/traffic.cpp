// A synthetic exchange, for studying the fabric and the links.
#include "kernels/traffic/traffic.hpp"

#include "graph/layer.hpp"
#include "kernels/collectives/link_steps.hpp"
#include "kernels/traffic/flows.hpp"

namespace tilesim::kernels {
namespace {

enum class Pattern { Broadcast, Gather, Scatter, AllToAll, Permutation };

constexpr int kNoPeer = -1;

/// Takes one chip's payload of [senders, receivers, bytes], where an axis that the pattern lacks has
/// extent 1. The chips are replicas. All run the same exchanges, and only their link transfers differ.
class Traffic : public Op {
 public:
  /// `tiles` is each chip's number.
  Traffic(Pattern pattern, int tiles, int chips) : pattern_(pattern), tiles_(tiles), chips_(chips) {}

  int chips() const { return chips_; }

  Dims payload_shape(Bytes bytes) const {
    const bool many_senders = pattern_ != Pattern::Broadcast && pattern_ != Pattern::Scatter;
    const bool own_messages = pattern_ == Pattern::Scatter || pattern_ == Pattern::AllToAll;
    return {many_senders ? tiles_ : 1, own_messages ? Index{tiles_} * chips_ : 1, bytes};
  }

  std::string name() const override { return "traffic"; }
  void describe(Fingerprint& print) const override { print.add(pattern_, tiles_, chips_); }
  Types infer(const Types& inputs) const override { return inputs; }
  bool has_side_effects() const override { return true; }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Value& payload = lowering.inputs[0];
    if (builder.is_unplaced(payload)) builder.place(payload, a_tile_each(payload.shape(), 0));
    if (chips_ == 1) {
      builder.gather({{payload, destination(payload.shape())}});
    } else if (pattern_ == Pattern::Gather) {
      gather_to_first_chip(builder, payload);
    } else if (pattern_ == Pattern::Broadcast || pattern_ == Pattern::Scatter) {
      send_from_first_chip(builder, payload);
    } else {
      swap_between_chips(builder, payload);
    }
    return {payload};
  }

 private:
  static Mapping a_tile_each(const Dims& shape, int axis) {
    return {
        Grid::single(shape).with_axis(axis, shape[axis], memory::cut_evenly(shape[axis], shape[axis], 1))};
  }

  static Slot landing(ProgramBuilder& builder, const Mapping& mapping) {
    return Slot::whole(builder,
                       builder.add_variable("landing", DType::Bool, mapping, Category::ExchangeBuffers));
  }

  static tiles::Pick only_on(int chip, int peer) {
    return [=](int replica, Index) { return replica == chip ? peer : kNoPeer; };
  }

  tiles::Pick first_chip() const {
    return [chips = chips_](int replica, Index) { return replica > 0 && replica < chips ? 0 : kNoPeer; };
  }

  tiles::Pick chip_ahead(int places) const {
    return [=, chips = chips_](int replica, Index) {
      return replica < chips ? (replica + places) % chips : kNoPeer;
    };
  }

  Mapping destination(const Dims& shape) const {
    if (pattern_ == Pattern::Broadcast)
      return {Grid(shape, Grid::single(shape).cuts(), memory::tile_steps(tiles_, 1))};
    if (pattern_ != Pattern::Permutation) return a_tile_each(shape, 1);
    memory::AxisCuts senders = a_tile_each(shape, 0).grid.cuts(0);
    for (memory::Cut& cut : senders) cut.tile = (cut.tile + tiles_ / 2) % tiles_;
    return {Grid::single(shape).with_axis(0, shape[0], senders)};
  }

  /// What is meant for one chip.
  Value part_for(const Value& payload, int chip) const {
    return payload.shape()[1] == 1 ? payload : payload.sliced(1, Index{chip} * tiles_, tiles_);
  }

  /// Links work from buffers that are spread over the tiles, so all bytes first pass the one sender's port.
  void send_from_first_chip(ProgramBuilder& builder, const Value& payload) const {
    const Value outbox =
        builder.value_of(builder.copy(payload, builder.spread(payload.type()), Category::ExchangeBuffers));
    const Slot slot = landing(builder, destination(part_for(outbox, 0).shape()));
    Round round(builder);
    for (int chip = chips_ - 1; chip > 0; --chip) round.send(part_for(outbox, chip), only_on(0, chip));
    round.receive(slot, first_chip());
    const tiles::Wait sending = round.start(builder);
    slot.write(builder, part_for(outbox, 0));
    wait_for(builder, sending);
  }

  void gather_to_first_chip(ProgramBuilder& builder, const Value& payload) const {
    const Dims all = payload.shape().with(1, chips_);
    Slot inbox = landing(builder, a_tile_each(all, 0));
    const Value gathered = inbox.value(builder);
    inbox.box.extent[1] = 1;
    Round round(builder);
    round.send(payload, first_chip());
    for (inbox.box.origin[1] = chips_ - 1; inbox.box.origin[1] > 0; --inbox.box.origin[1])
      round.receive(inbox, only_on(0, static_cast<int>(inbox.box.origin[1])));
    const tiles::Wait sending = round.start(builder);
    inbox.write(builder, payload);
    wait_for(builder, sending);
    builder.gather({{gathered, {Grid::single(all)}}});
  }

  void swap_between_chips(ProgramBuilder& builder, const Value& payload) const {
    const bool with_all = pattern_ == Pattern::AllToAll;
    const Value own = part_for(payload, 0);
    Round round(builder);
    for (int places = 1; places < chips_; ++places) {
      if (!with_all && places != chips_ / 2) continue;
      round.add(part_for(payload, places), chip_ahead(places), landing(builder, destination(own.shape())),
                chip_ahead(chips_ - places));
    }
    const tiles::Wait sending = round.start(builder);
    if (with_all) builder.gather({{own, destination(own.shape())}});
    wait_for(builder, sending);
  }

  Pattern pattern_;
  int tiles_;
  int chips_;
};

Tensors build_traffic(const LayerCall& layer) {
  if (layer.has("flows")) return build_flows(layer);
  for (const char* key : {"pattern", "bytes"}) {
    if (!layer.has(key)) refuse("the key '{}' is missing; give 'pattern' and 'bytes', or 'flows'", key);
  }
  constexpr Index kMostChips = 256;
  const auto pattern = static_cast<Pattern>(
      layer.choice("pattern", {"broadcast", "gather", "scatter", "all_to_all", "permutation"}));
  const Index per_chip = layer.target->tiles.count;
  const Index tiles =
      layer.has("tiles") ? layer.positive("tiles") : per_chip * std::max(1, layer.target->chips);
  const Index chips = ceil_div(tiles, per_chip);
  if (chips > 1 && tiles % per_chip != 0)
    layer.reject("tiles",
                 fmt::format("a chip has only {}, and traffic between chips takes whole chips", per_chip));
  if (chips > kMostChips)
    refuse("traffic may span up to {} chips, and {} tiles are {}", kMostChips, tiles, chips);
  const auto op =
      std::make_shared<Traffic>(pattern, static_cast<int>(tiles / chips), static_cast<int>(chips));
  const TensorType bytes{DType::Bool, op->payload_shape(layer.positive("bytes"))};
  return layer.graph().add(op, {layer.graph().state(layer.name + "/payload", bytes)});
}

const RegisterLayer kTrafficLayer({
    .name = "traffic",
    .summary = "A synthetic exchange among the first tiles of a chip, or among whole chips.",
    .least_inputs = 0,
    .most_inputs = 0,
    .parameters = {{"pattern", "none", "broadcast, gather, scatter, all_to_all or permutation"},
                   {"tiles", "none", "how many take part; default: all"},
                   {"bytes", "none", "for each peer"},
                   {"flows", "none",
                    "in place of those: rows of [from_x, from_y, to_x, to_y, bytes, network]"}},
    .build = build_traffic,
});

}  // namespace

int chips_spanned(const Op& op) {
  const auto* traffic = dynamic_cast<const Traffic*>(&op);
  return traffic != nullptr ? traffic->chips() : 1;
}

}  // namespace tilesim::kernels
