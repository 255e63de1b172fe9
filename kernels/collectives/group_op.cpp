#include "kernels/collectives/group_op.hpp"

#include <set>

#include "kernels/collectives/rounds.hpp"
#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {
namespace {

/// One axis as `rows` rows, with zeros after its end. Nothing is copied.
Value padded_rows(const Value& flat, Index rows) {
  const Index columns = ceil_div(flat.shape()[0], rows);
  const Index full = flat.shape()[0] / columns;
  const Index rest = flat.shape()[0] % columns;
  Values parts{flat.sliced(0, 0, full * columns).reshaped({full, columns}).value()};
  if (rest > 0)
    parts.push_back(flat.sliced(0, full * columns, rest)
                        .reshaped({1, rest})
                        ->padded({0, 0}, {0, columns - rest}, 0)
                        .value());
  return Value::concatenate(parts, 0)
      ->padded({0, 0}, {rows - ceil_div(flat.shape()[0], columns), 0}, 0)
      .value();
}

/// The columns in as few parts as let so many rows of one pass through the tiles.
memory::AxisCuts slabs_of(const Lowering& lowering, const Value& matrix, Index rows) {
  const Index columns = matrix.shape()[1];
  const Bytes room = working_bytes(lowering.builder.target(), lowering.options);
  // Every slab has steps of its own.
  constexpr Index kMostSlabs = 1024;
  return memory::cut_evenly(
      columns, std::min(kMostSlabs, ceil_div(bytes_of(matrix.dtype(), rows * columns), room)), 1);
}

/// Writes a [1, columns] value at `column` of a slot of one row.
void write_columns(ProgramBuilder& builder, const Value& row, Slot slot, Index column) {
  slot.box.origin.back() = column;
  slot.box.extent.back() = row.shape()[1];
  slot.write(builder, builder.reshape(row, slot.box.extent));
}

void copy_row(const Lowering& lowering, const Value& row, const Slot& slot) {
  for (const memory::Cut& slab : slabs_of(lowering, row, 1))
    write_columns(lowering.builder, row.sliced(1, slab.begin, slab.size()), slot, slab.begin);
}

/// Writes the group's sum of this member's row to the slot.
void sum_rows(const Lowering& lowering, Rounds& rounds, const Value& matrix, double scale, const Slot& slot) {
  const memory::AxisCuts slabs = slabs_of(lowering, matrix, rounds.rows_on_tiles(matrix));
  lowering.builder.program().collectives.back().rounds += (std::ssize(slabs) - 1) * rounds.count();
  for (const memory::Cut& slab : slabs) {
    Value sum = rounds.reduce_scatter(matrix.sliced(1, slab.begin, slab.size()));
    if (scale != 1)
      sum = lower_map(lowering.builder, "scale", {sum}, {{Expr::operand(0) * scale, sum.dtype()}}).front();
    write_columns(lowering.builder, sum, slot, slab.begin);
  }
}

}  // namespace

std::string GroupOp::name() const {
  constexpr std::array kNames{"all_to_all", "all_reduce", "all_gather", "reduce_scatter"};
  return kNames[static_cast<std::size_t>(kind_)];
}

Types GroupOp::infer(const Types& inputs) const {
  const auto& [dtype, shape] = inputs[0];
  if (kind_ == Kind::AllGather) return {{dtype, shape.with(0, members())}};
  return {{dtype, kind_ == Kind::ReduceScatter ? shape.with(0, 1) : shape}};
}

Tensors GroupOp::gradient(const Backward& backward) const {
  Tensor gradient = backward.output_gradients[0];
  if (kind_ == Kind::AllGather) return {emit<GroupOp>({gradient}, Kind::ReduceScatter, among_)};
  if (kind_ != Kind::ReduceScatter) return {emit<GroupOp>({gradient}, *this)};
  if (scale_ != 1) gradient = map("scale", {gradient}, Expr::operand(0) * scale_);
  return {emit<GroupOp>({gradient}, Kind::AllGather, among_)};
}

OpPtr GroupOp::for_each_shard(int shards) const {
  exchange::Groups groups;
  for (const std::vector<int>& replicas : among_.team->groups()) {
    for (int shard = 0; shard < shards; ++shard) {
      for (int& member : groups.emplace_back(replicas)) member = member * shards + shard;
    }
  }
  Collective wider = among_;
  wider.team = std::make_shared<Team>(std::move(groups));
  return std::make_shared<GroupOp>(kind_, wider, scale_);
}

bool GroupOp::runs_in_background(const tiles::Target& target, const PlanOptions& plan) const {
  return among_.in_background && plan.overlap_collectives && target.links.engine &&
         uses_main_memory(target, plan);
}

std::vector<Form> GroupOp::forms(const Planning& planning) const {
  if (!runs_in_background(planning.target, planning.options)) return Op::forms(planning);
  const OperandForm in_main{.space = memory::Space::Main};
  return {{"flat", {in_main}, {in_main}}};
}

const exchange::Schedule& GroupOp::plan(const Lowering& lowering) const {
  const Bytes bytes = std::max(lowering.outputs[0].bytes(), lowering.inputs[0].type().bytes());
  constexpr std::array kNames{"ring", "per_axis", "direct"};
  const CollectiveAlgorithm wanted = kind_ == Kind::AllToAll
                                         ? CollectiveAlgorithm::Direct
                                         : among_.algorithm.value_or(lowering.options.collectives);
  std::optional<exchange::Algorithm> algorithm;
  if (wanted != CollectiveAlgorithm::Auto)
    algorithm = static_cast<exchange::Algorithm>(static_cast<int>(wanted) - 1);
  const exchange::Schedule& schedule = among_.team->schedule(pod_of(lowering), bytes, algorithm);
  const int passes = kind_ == Kind::AllReduce ? 2 : 1;
  lowering.builder.program().collectives.push_back(
      {lowering.builder.label.node, name(), kNames[static_cast<std::size_t>(schedule.algorithm)], members(),
       bytes, passes * schedule.rounds, whole_cycles(passes * schedule.busiest_link_bytes)});
  return schedule;
}

Cycles GroupOp::barrier_and_setup(const Lowering& lowering) const {
  const exchange::LinkSpec& links = lowering.builder.target().links;
  if (links.rack_chips == 0) return links.collective_setup;
  const exchange::Pod pod = pod_of(lowering);
  std::set<int> racks;
  for (const int member : among_.team->groups().front()) racks.insert(pod.chip(member) / links.rack_chips);
  return links.collective_setup + links.rack_barrier * (std::ssize(racks) - 1);
}

Values GroupOp::lower(const Lowering& lowering) const {
  const exchange::Schedule& schedule = plan(lowering);
  return {lowering.builder.target().links.engine ? lower_for_engine(lowering, schedule)
                                                 : lower_for_tiles(lowering, schedule)};
}

Value GroupOp::lower_for_tiles(const Lowering& lowering, const exchange::Schedule& schedule) const {
  ProgramBuilder& builder = lowering.builder;
  if (const Cycles delay = barrier_and_setup(lowering); delay > 0)
    builder.add_step(tiles::LinkStart{.delay = delay}, "meet the other chips");
  const TensorType& type = lowering.outputs[0];
  const Value input = sendable(builder, lowering.inputs[0]);
  const Value matrix = kind_ == Kind::AllReduce ? padded_rows(input, members()) : input;
  const Index columns = matrix.shape()[1];
  Rounds rounds(builder, schedule);
  const Dims shape = kind_ == Kind::ReduceScatter ? type.shape : rounds.shape_by_levels(columns);
  const Slot result = Slot::whole(builder, add_result(lowering, {type.dtype, shape}));
  switch (kind_) {
    case Kind::AllToAll: {
      const tiles::Wait swap = rounds.start_swap(matrix, result);
      copy_row(lowering, rounds.kept_row(matrix), rounds.own_row(result));
      wait_for(builder, swap);
      break;
    }
    case Kind::ReduceScatter: sum_rows(lowering, rounds, matrix, scale_, result); break;
    case Kind::AllGather:
      copy_row(lowering, matrix, rounds.own_row(result));
      rounds.all_gather(result);
      break;
    case Kind::AllReduce:
      sum_rows(lowering, rounds, matrix, scale_, rounds.own_row(result));
      rounds.all_gather(result);
      return Value(result.variable, {type.dtype, {shape.product()}}).sliced(0, 0, type.shape[0]);
  }
  return {result.variable, type};
}

}  // namespace tilesim::kernels
