#include "kernels/scan/scan_loop.hpp"

#include <set>

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/layout/conversion.hpp"

namespace tilesim::kernels {
namespace {

class ScanLoop {
 public:
  ScanLoop(const Lowering& lowering, const Turn& turn, const TurnPlan& plan)
      : lowering_(lowering),
        builder_(lowering.builder),
        turn_(turn),
        plan_(plan),
        values_(turn.graph.tensor_count()) {}

  Values run() {
    prepare();
    depth_ = builder_.begin_loop(turn_.count);
    for (int i = turn_.states; i < turn_.states + turn_.sequences_in; ++i)
      values_[turn_.inputs[i]] = this_turn(values_[turn_.inputs[i]]);
    for (int at = 0; at < std::ssize(turn_.graph.nodes()); ++at) {
      const auto variant = plan_.variants.find(at);
      lower_node(turn_.graph.nodes()[at], variant == plan_.variants.end() ? nullptr : &variant->second);
    }
    keep_results();
    builder_.end_loop();
    fill_in_rearrangements();
    Values results;
    for (const VariableId id : results_) results.push_back(builder_.value_of(id));
    return results;
  }

 private:
  struct Rearrangement {
    int step;
    Value value;
    VariableId copy;
  };

  Index first() const { return turn_.reverse ? turn_.count - 1 : 0; }
  Index direction() const { return turn_.reverse ? -1 : 1; }
  int first_sum() const { return turn_.states + turn_.sequences_out; }

  /// Every tile holds its elements for all turns, so each turn moves the same bytes. States and sequences of
  /// one shape share their tiles, so that the step's element-wise work finds them in place.
  Mapping sequence_mapping(const TensorType& type) {
    const auto found = std::ranges::find(mappings_, type.shape, &Mapping::shape);
    return found != mappings_.end() ? *found : mappings_.emplace_back(builder_.spread(type, {0}));
  }

  Mapping state_mapping(const TensorType& type) {
    const Mapping over_time = sequence_mapping({type.dtype, type.shape.inserted(0, turn_.count)});
    return {over_time.grid.without_axis(0), over_time.first_tile};
  }

  /// Copies a sequence of several pieces to one variable in main memory, a turn at a time.
  Value joined_in_main(const Value& value) {
    const VariableId whole =
        builder_.add_in_main_memory(builder_.label.name + "/sequence", value.type(), Category::Temporaries);
    std::set<Index> edges{0, turn_.count};
    for (const Piece& piece : value.pieces()) edges.insert({piece.origin[0], piece.box().end(0)});
    const Dims zero = Dims::filled(value.shape().size(), 0);
    for (auto edge = edges.begin(); *edge < turn_.count; ++edge) {
      const int depth = builder_.begin_loop(*std::next(edge) - *edge);
      std::vector<Piece> pieces = value.sliced({zero.with(0, *edge), value.shape().with(0, 1)}).pieces();
      for (Piece& piece : pieces) piece.shifts.push_back({depth, piece.view.strides[0]});
      const Value row({value.dtype(), value.shape().with(0, 1)}, std::move(pieces), value.fill());
      builder_.write(builder_.value_of(builder_.copy(row, builder_.spread(row.type()))), whole,
                     zero.with(0, *edge), tiles::LoopShift{depth, 0, zero.with(0, 1)});
      builder_.end_loop();
    }
    return builder_.value_of(whole);
  }

  Value as_sequence(const Value& value) {
    if (value.pieces().empty()) return value;
    const bool in_main = lies_in(builder_, value, memory::Space::Main);
    if (plan_.streams_sequences && value.sole_piece() == nullptr) return joined_in_main(value);
    if (in_main && plan_.streams_sequences) return value;
    if (in_main) return builder_.value_of(builder_.copy(value, sequence_mapping(value.type())));
    if (builder_.is_unplaced(value)) builder_.place(value, sequence_mapping(value.type()));
    if (const Piece* piece = value.sole_piece()) {
      const Mapping& stored = builder_.variable(piece->variable).mapping;
      const bool same_axis = !stored.shape().empty() && stored.shape()[0] == turn_.count &&
                             piece->view.strides[0] == stored.shape().strides()[0];
      if (piece->view.strides[0] == 0 || (same_axis && stored.grid.cuts(0).size() == 1)) {
        if (!std::ranges::count(mappings_, stored.shape(), &Mapping::shape) && stored.grid.span() > 1)
          mappings_.push_back(stored);
        return value;
      }
    }
    return builder_.value_of(builder_.copy(value, sequence_mapping(value.type())));
  }

  /// A weight that would be rearranged at every turn is rearranged once, into the layout that its consumer
  /// chooses.
  Value as_constant(Value value) {
    const bool is_loaded = !lies_in(builder_, value, memory::Space::Tcm);
    if (is_loaded && plan_.streams_constants) return value;
    if (is_loaded)
      value = builder_.value_of(builder_.copy(value, builder_.spread(value.type()), Category::Temporaries));
    const bool is_whole =
        value.sole_piece() != nullptr &&
        (builder_.is_unplaced(value)
             ? value.sole_piece()->view.is_permutation_of(
                   builder_.variable(value.sole_piece()->variable).mapping.shape().product())
             : value.sole_piece()->view.is_dense());
    if (value.has_gaps() || (is_whole && (!is_loaded || builder_.target().tiles.count == 1))) return value;
    const VariableId copy =
        builder_.add_source(builder_.label.name + "/rearranged", value.type(), Category::Temporaries, false);
    rearrangements_.push_back({builder_.add_step(tiles::Exchange{}, "rearrange"), value, copy});
    return {copy, value.type()};
  }

  /// A copy's shape is known only once its consumer has placed it.
  void fill_in_rearrangements() {
    for (const auto& [step, value, copy] : rearrangements_) {
      const Dims shape = builder_.variable(copy).mapping.shape();
      const std::optional<Value> source = value.reshaped(shape);
      ensure(source.has_value(), "a turn does not merge the axes of a constant");
      builder_.program().steps[step].action =
          builder_.transfers_to(*source, copy, Dims::filled(shape.size(), 0));
    }
  }

  void prepare() {
    const Values& inputs = lowering_.inputs;
    for (int i = turn_.states; i < std::ssize(inputs); ++i)
      values_[turn_.inputs[i]] =
          i < turn_.states + turn_.sequences_in ? as_sequence(inputs[i]) : as_constant(inputs[i]);
    for (int i = 0; i < std::ssize(lowering_.outputs); ++i) {
      const TensorType& type = lowering_.outputs[i];
      if (i < turn_.states) {
        results_.push_back(builder_.copy(inputs[i], state_mapping(type)));
        values_[turn_.inputs[i]] = builder_.value_of(results_.back());
      } else if (i < first_sum() && plan_.streams_sequences) {
        results_.push_back(
            builder_.add_in_main_memory(builder_.label.name + "/sequence", type, Category::Activations));
      } else if (i < first_sum()) {
        results_.push_back(
            builder_.add_variable("sequence", type.dtype, sequence_mapping(type), Category::Activations));
      } else {
        results_.push_back(builder_.copy(Value::uniform(type, 0), builder_.spread(type)));
      }
    }
  }

  Value this_turn(const Value& sequence) const {
    if (sequence.pieces().empty())
      return Value::uniform({sequence.dtype(), sequence.shape().erased(0)}, sequence.fill());
    return builder_.at_counter(sequence, 0, depth_, first(), direction());
  }

  void lower_node(const Node& node, const Variant* variant) {
    Values inputs;
    for (const TensorId id : node.inputs) inputs.push_back(values_[id]);
    const Values results =
        node.op->lower({builder_, lowering_.options, inputs, turn_.graph.types(node.outputs), variant});
    for (std::size_t i = 0; i < results.size(); ++i) values_[node.outputs[i]] = results[i];
  }

  /// One exchange stores the states and this turn's part of each sequence.
  void keep_results() {
    for (int i = first_sum(); i < std::ssize(results_); ++i) {
      const Value sum = builder_.value_of(results_[i]);
      lower_map(builder_, "accumulate", {sum, values_[turn_.outputs[i]]},
                {{Expr::operand(0) + Expr::operand(1), sum.dtype(), 0}});
    }
    tiles::Exchange stores;
    for (int i = 0; i < first_sum(); ++i) {
      Value value = values_[turn_.outputs[i]];
      if (value.has_gaps()) value = builder_.solid(value);
      const bool is_sequence = i >= turn_.states;
      if (is_sequence) value = value.broadcast(value.shape().inserted(0, 1));
      const Dims zero = Dims::filled(value.shape().size(), 0);
      if (is_sequence && plan_.streams_sequences) {
        if (!lies_in(builder_, value, memory::Space::Tcm))
          value = fill_tcm(builder_, value, builder_.label.name);
        builder_.write(value, results_[i], zero.with(0, first()),
                       tiles::LoopShift{depth_, 0, zero.with(0, direction())});
        continue;
      }
      for (tiles::Transfer& transfer :
           builder_.transfers_to(value, results_[i], is_sequence ? zero.with(0, first()) : zero).transfers) {
        if (is_sequence) transfer.shifts.push_back({depth_, 0, zero.with(0, direction())});
        stores.transfers.push_back(std::move(transfer));
      }
    }
    if (!stores.transfers.empty()) builder_.add_step(std::move(stores), "store the turn");
  }

  const Lowering& lowering_;
  ProgramBuilder& builder_;
  const Turn& turn_;
  const TurnPlan& plan_;
  Values values_;
  std::vector<VariableId> results_;
  std::vector<Mapping> mappings_;
  std::vector<Rearrangement> rearrangements_;
  int depth_ = 0;
};

}  // namespace

Values lower_scan(const Lowering& lowering, const Turn& turn, const TurnPlan& plan) {
  return ScanLoop(lowering, turn, plan).run();
}

}  // namespace tilesim::kernels
