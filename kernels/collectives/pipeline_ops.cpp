#include "kernels/collectives/pipeline_ops.hpp"

#include "kernels/collectives/link_steps.hpp"
#include "kernels/host/loop_ops.hpp"

namespace tilesim::kernels {
namespace {

constexpr int kMicroBatchLoop = 0;

tiles::LinkEnd end_at_stage(tiles::Transfer transfer, int stage, Channel channel) {
  return {std::move(transfer), stage, [](int replica, Index) { return replica; }, -1,
          static_cast<int>(channel)};
}

class Send : public LoopMarker {
 public:
  Send(int stage, Channel channel) : stage_(stage), channel_(channel) {}
  std::string name() const override { return "send"; }
  void describe(Fingerprint& print) const override { print.add(stage_, channel_); }

  Values lower(const Lowering& lowering) const override {
    tiles::LinkStart links{.between_stages = true};
    for (const Value& input : lowering.inputs) {
      if (input.shape().product() == 0) continue;
      const Value value = sendable(lowering.builder, input);
      const Piece& piece = *value.sole_piece();
      links.sends.push_back(end_at_stage({.source = piece.variable, .view = piece.view}, stage_, channel_));
    }
    lowering.builder.add_step(std::move(links), fmt::format("to stage {}", stage_));
    return {};
  }

 private:
  int stage_;
  Channel channel_;
};

class AwaitSends : public LoopMarker {
 public:
  explicit AwaitSends(Channel channel) : channel_(channel) {}
  std::string name() const override { return "send"; }
  void describe(Fingerprint& print) const override { print.add(channel_); }

  Values lower(const Lowering& lowering) const override {
    const std::vector<tiles::Step>& steps = lowering.builder.program().steps;
    for (int step = static_cast<int>(steps.size()) - 1; step >= 0; --step) {
      const auto* links = std::get_if<tiles::LinkStart>(&steps[step].action);
      if (links == nullptr || links->sends.empty() || links->sends[0].channel != static_cast<int>(channel_))
        continue;
      wait_for(lowering.builder, {step});
      break;
    }
    return {};
  }

 private:
  Channel channel_;
};

class Receive : public Op {
 public:
  Receive(int stage, Channel channel, Types types)
      : stage_(stage), channel_(channel), types_(std::move(types)) {}
  std::string name() const override { return "receive"; }
  void describe(Fingerprint& print) const override { print.add(stage_, channel_, types_); }
  Types infer(const Types& /*inputs*/) const override { return types_; }
  bool has_side_effects() const override { return true; }

  Values lower(const Lowering& lowering) const override {
    tiles::LinkStart links{.between_stages = true};
    Values values;
    for (const TensorType& type : types_) {
      if (type.shape.product() == 0) {
        values.push_back(Value::uniform(type, 0));
        continue;
      }
      const VariableId id = add_result(lowering, type);
      // Another stage's gradient of a weight lands beside this stage's, if that is spread evenly.
      tiles::Variable& landing = lowering.builder.program().variables[id];
      if (channel_ == Channel::Updates && landing.space == memory::Space::Tcm)
        landing.mapping = lowering.builder.spread(type);
      links.receives.push_back(
          end_at_stage({.destination = id, .window = Box::whole(type.shape)}, stage_, channel_));
      values.emplace_back(id, type);
    }
    wait_for(lowering.builder,
             {lowering.builder.add_step(std::move(links), fmt::format("from stage {}", stage_))});
    return values;
  }

 private:
  int stage_;
  Channel channel_;
  Types types_;
};

class StaggerOp : public LoopMarker {
 public:
  explicit StaggerOp(tiles::Stagger stagger) : stagger_(std::move(stagger)) {}
  std::string name() const override { return "micro-batches"; }
  void describe(Fingerprint& print) const override { print.add(stagger_.delay, stagger_.count); }
  Values lower(const Lowering& lowering) const override {
    lowering.builder.add_step(stagger_, fmt::format("from turn {}", stagger_.delay));
    return {};
  }

 private:
  tiles::Stagger stagger_;
};

Slot slot_of_micro_batch(const ProgramBuilder& builder, const Value& ring) {
  const auto slot = [depth = ring.shape()[0]](int, Index micro_batch) { return micro_batch % depth; };
  return Slot::whole(builder, ring.sole_piece()->variable).picked(0, slot, kMicroBatchLoop);
}

/// Whether the value lies in main memory, and is too large to pass through the tiles at once.
bool moves_in_parts(const Lowering& lowering, const Value& value) {
  const ProgramBuilder& builder = lowering.builder;
  return builder.variable(value.sole_piece()->variable).space == memory::Space::Main &&
         value.type().bytes() > working_bytes(builder.target(), lowering.options);
}

/// Both are one row.
void write_in_parts(const Lowering& lowering, const Value& row, const Slot& slot) {
  ProgramBuilder& builder = lowering.builder;
  const Index length = row.shape()[1];
  const Index part = working_bytes(builder.target(), lowering.options) / bytes_of(row.dtype(), 8) * 8;
  const auto write = [&](Index first, Index count, int depth) {
    Piece piece = *row.sliced(1, first, count).sole_piece();
    Slot narrower{slot.variable, {{0, first}, {1, count}}, slot.shifts};
    if (depth >= 0) {
      piece.shifts.push_back({depth, count * piece.view.strides[1]});
      narrower.shifts.push_back({depth, 0, {0, count}});
    }
    narrower.write(builder, {{row.dtype(), piece.view.shape}, {piece}});
  };
  write(0, part, builder.begin_loop(length / part));
  builder.end_loop();
  if (length % part > 0) write(length - length % part, length % part, -1);
}

/// Takes the ring, as [depth, elements], and the tensor.
class Stash : public Op {
 public:
  std::string name() const override { return "stash"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  bool has_side_effects() const override { return true; }
  std::optional<int> overwrites(int /*output*/) const override { return 0; }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Value& ring = lowering.inputs[0];
    const Value x = sendable(builder, lowering.inputs[1]);
    if (builder.is_unplaced(ring)) {
      // Beside the tensor, so that keeping it is a copy within each tile.
      const std::optional<Frame> frame = builder.frame_of(x);
      Mapping mapping = frame && x.sole_piece()->view.is_dense() ? frame->mapping : builder.spread(x.type());
      mapping.grid = mapping.grid.with_whole_axis(0, ring.shape()[0]);
      builder.place(builder.reshape(ring, mapping.shape()), mapping);
    }
    const Slot slot = slot_of_micro_batch(builder, ring);
    builder.program().variables[slot.variable].category = Category::Activations;
    const Value row = builder.reshape(x, slot.box.extent);
    const bool is_far = builder.variable(slot.variable).space == memory::Space::Main;
    is_far&& moves_in_parts(lowering, row) ? write_in_parts(lowering, row, slot) : slot.write(builder, row);
    return {ring};
  }
};

class Unstash : public Op {
 public:
  explicit Unstash(const Dims& shape) : shape_(shape) {}
  std::string name() const override { return "unstash"; }
  void describe(Fingerprint& print) const override { print.add(shape_); }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, shape_}}; }
  bool varies() const override { return true; }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const Slot slot = slot_of_micro_batch(builder, sendable(builder, lowering.inputs[0]));
    const Value kept = slot.value(builder);
    if (moves_in_parts(lowering, kept)) {
      const VariableId result = add_result(lowering, kept.type());
      write_in_parts(lowering, kept, Slot::whole(builder, result));
      return {Value(result, lowering.outputs[0])};
    }
    Mapping mapping = builder.variable(slot.variable).mapping;
    const bool on_tiles =
        builder.variable(slot.variable).space == memory::Space::Tcm && mapping.grid.cuts(0).size() == 1;
    if (on_tiles) mapping.grid = mapping.grid.without_axis(0).with_whole_axis(0, 1);
    return {Value(builder.copy(kept, on_tiles ? mapping : builder.spread(kept.type())), lowering.outputs[0])};
  }

 private:
  Dims shape_;
};

}  // namespace

OpPtr send_to_stage(int stage, Channel channel) { return std::make_shared<Send>(stage, channel); }
OpPtr await_sends(Channel channel) { return std::make_shared<AwaitSends>(channel); }

OpPtr receive_from_stage(int stage, Channel channel, Types types) {
  return std::make_shared<Receive>(stage, channel, std::move(types));
}

OpPtr stagger(Index delay, Index count) { return std::make_shared<StaggerOp>(tiles::Stagger{delay, count}); }

Tensor stash_ring(Tensor x, Index depth) {
  Graph& graph = *x.graph;
  const std::string name =
      fmt::format("{}/stash {}", x.info().name.empty() ? "tensor" : x.info().name, graph.tensor_count());
  return graph.state(name, {x.dtype(), {depth, x.shape().product()}});
}

Tensor stash(Tensor ring, Tensor x) { return emit<Stash>({ring, x}); }

Tensor unstash(Tensor ring, const Dims& shape) { return emit<Unstash>({ring}, shape); }

}  // namespace tilesim::kernels
