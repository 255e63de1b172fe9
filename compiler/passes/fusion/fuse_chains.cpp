// Takes the nodes in order. Each loop takes in the maps that it reads, for as long as it stays small; and a
// function of one reduction's result joins that reduction.
#include "compiler/passes/fusion/fusion.hpp"
#include "compiler/passes/fusion/loop.hpp"
#include "compiler/passes/fusion/overwritten.hpp"
#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/elementwise/patterns.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

/// A map of at most so many slots that reads about the bytes it writes is computed again by each of a few
/// readers, and never stored. Assumed.
constexpr double kMostRepeatedSlots = 4;
constexpr int kMostRepeats = 6;
constexpr Index kMostResultOperations = 32;
constexpr std::size_t kMostViewsCrossed = 4;
constexpr std::size_t kLongestFusedName = 60;

bool is_reshape(const Op& op) { return op.is_view() && op.name() == "reshape"; }

std::string joined_name(const std::string& first, const std::string& second) {
  if (first == second) return first;
  return first.size() + second.size() < kLongestFusedName ? first + "+" + second : second;
}

class ChainFusion {
 public:
  explicit ChainFusion(const RewriteJob& job) : job_(job), graph_(job.graph), uses_(graph_.tensor_count()) {
    const std::vector<bool> overwritten = find_overwritten(graph_, true);
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) uses_[id].is_overwritten = overwritten[id];
    for (const TensorId id : job.kept) {
      ++uses_[graph_.current(id)].later_readers;
      uses_[graph_.current(id)].may_be_repeated = false;
    }
    for (const Node& node : graph_.nodes()) {
      retain(node);
      const std::optional<VectorLoop> loop = may_fuse(node) ? VectorLoop::of(node) : std::nullopt;
      // A value that is computed twice may differ in its last bit, so nothing may compare it.
      const bool repeats = loop && !Formulas(loop->formulas).compares();
      for (const TensorId input : node.inputs) uses_[input].may_be_repeated &= repeats;
    }
  }

  bool run() {
    const Origin before = graph_.origin;
    const std::size_t logged = job_.log.rewrites.size();
    for (Node& node : std::exchange(graph_.nodes(), {})) {
      if (may_fuse(node)) {
        while (take_in_an_input(node)) {
        }
        if (join_reduction(node)) continue;
      }
      graph_.nodes().push_back(std::move(node));
      index_new_nodes();
    }
    graph_.origin = before;
    graph_.prune(job_.kept);
    return job_.log.rewrites.size() > logged;
  }

 private:
  struct Use {
    int producer = -1;  ///< Its place among the nodes that the pass has kept.
    Phase phase = Phase::Forward;
    int readers = 0;        ///< Nodes of that phase.
    int later_readers = 0;  ///< The host, and the nodes of other phases.
    bool may_be_repeated = true;
    bool is_overwritten = false;
    bool is_strided = false;  ///< A view that a reshape may have to copy.

    int all_readers() const { return readers + later_readers; }
  };

  /// A map, and the views through which a loop reads it.
  struct Source {
    Node map;
    std::vector<Node> views;  ///< From the map's end.
    bool stays = false;       ///< Other readers still need it.
  };

  bool may_fuse(const Node& node) const {
    return node.origin.phase != Phase::Update && !node.op->has_side_effects() &&
           !job_.is_left_alone(node.origin.layer);
  }

  /// A node that reads a tensor twice is one reader.
  void count(const Node& node, int change) {
    uses_.resize(graph_.tensor_count());
    std::vector<TensorId> inputs = node.inputs;
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    for (const TensorId id : inputs)
      (uses_[id].phase == node.origin.phase ? uses_[id].readers : uses_[id].later_readers) += change;
  }

  void retain(const Node& node) {
    count(node, 1);
    for (const TensorId id : node.outputs) uses_[id].phase = node.origin.phase;
  }

  void index_new_nodes() {
    uses_.resize(graph_.tensor_count());
    for (; indexed_ < std::ssize(graph_.nodes()); ++indexed_) {
      const Node& node = graph_.nodes()[indexed_];
      const bool is_strided =
          node.op->is_view() && (!is_reshape(*node.op) || uses_[node.inputs[0]].is_strided);
      for (const TensorId id : node.outputs) {
        uses_[id].producer = indexed_;
        uses_[id].is_strided = is_strided;
      }
    }
  }

  const Node* producer_of(TensorId id) const {
    return uses_[id].producer < 0 ? nullptr : &graph_.nodes()[uses_[id].producer];
  }

  bool is_cheap(const Node& map) const {
    Bytes read = 0;
    for (const TensorId id : map.inputs) read += graph_.info(id).type.bytes();
    const Bytes written = graph_.info(map.outputs[0]).type.bytes();
    const Use& use = uses_[map.outputs[0]];
    return map.outputs.size() == 1 && use.may_be_repeated && read <= written + written / 8 &&
           use.all_readers() <= kMostRepeats &&
           Formulas(formulas_of(*map_results(*map.op))).slots(DType::Float32) <= kMostRepeatedSlots;
  }

  std::optional<Source> source_of(const Node& reader, TensorId id) const {
    Source source;
    const Node* node = producer_of(id);
    for (; node != nullptr && (is_reshape(*node->op) || transpose_order(*node->op) != nullptr);
         node = producer_of(id)) {
      if (uses_[id].all_readers() > 1 || source.views.size() == kMostViewsCrossed) return std::nullopt;
      source.views.insert(source.views.begin(), *node);
      id = node->inputs[0];
    }
    if (node == nullptr || map_results(*node->op) == nullptr || !may_fuse(*node) ||
        node->origin.stage != reader.origin.stage ||
        std::ranges::any_of(node->inputs, [&](TensorId input) { return uses_[input].is_overwritten; })) {
      return std::nullopt;
    }
    // Later phases can take their tensors from the fused map, as further results.
    const bool takes_results = source.views.empty() && fused_reduction(*reader.op) == nullptr;
    const auto is_read_here_alone = [&](TensorId output) {
      const Use& use = uses_[output];
      const bool is_read =
          source.views.empty() ? std::ranges::count(reader.inputs, output) > 0 : output == id;
      return use.readers == (is_read ? 1 : 0) && (takes_results || use.later_readers == 0);
    };
    const bool moves =
        node->origin.phase == reader.origin.phase && std::ranges::all_of(node->outputs, is_read_here_alone);
    source.stays = uses_[id].all_readers() > 1 && source.views.empty() && is_cheap(*node);
    const bool is_last_repeat = source.views.empty() && uses_[id].all_readers() == 1 && is_cheap(*node);
    if (!moves && !source.stays && !is_last_repeat) return std::nullopt;
    source.map = *node;
    return source;
  }

  /// The map's results as formulas of `loop`, which gains the map's inputs.
  std::optional<std::vector<Expr>> inlined(const Source& source, VectorLoop& loop) {
    std::vector<Expr> operands;
    for (Tensor operand : graph_.tensors(source.map.inputs)) {
      bool is_strided = uses_[operand.id].is_strided;
      for (const Node& view : source.views) {
        if (is_strided && is_reshape(*view.op)) return std::nullopt;
        is_strided = is_strided || !is_reshape(*view.op);
        operand = carry_through(view, operand);
        if (!operand) return std::nullopt;
      }
      operands.push_back(loop.read(operand));
    }
    const Types types = graph_.types(source.map.inputs);
    std::vector<Expr> results;
    for (const MapResult& result : *map_results(*source.map.op)) {
      // A plain copy is there to store its input.
      const bool is_copy =
          result.formula.node().fn == Fn::Operand && types.size() == 1 && types[0].dtype == result.dtype;
      const std::optional<Expr> stored = as_stored(result.formula, types, result.dtype);
      if (is_copy || !stored) return std::nullopt;
      results.push_back(substitute(*stored, operands));
    }
    return results;
  }

  std::optional<VectorLoop> fused(const Source& source, const VectorLoop& reader, TensorId read) {
    VectorLoop loop{
        joined_name(source.map.op->name(), reader.name), {}, {}, reader.outputs, reader.reduction};
    const std::optional<std::vector<Expr>> results = inlined(source, loop);
    if (!results) return std::nullopt;
    const std::vector<TensorId>& made = source.map.outputs;
    std::vector<Expr> operands;
    for (const TensorId id : reader.inputs) {
      const auto result =
          std::ranges::find(made, id == read && !source.views.empty() ? source.views[0].inputs[0] : id);
      operands.push_back(result != made.end() ? (*results)[result - made.begin()]
                                              : loop.read(graph_.tensor(id)));
    }
    for (const Expr& formula : reader.formulas) loop.formulas.push_back(substitute(formula, operands));
    for (std::size_t i = 0; i < made.size() && !source.stays; ++i) {
      if (uses_[made[i]].later_readers == 0 || uses_[made[i]].phase != graph_.origin.phase) continue;
      if (graph_.info(made[i]).type.shape != graph_.info(reader.outputs[0]).type.shape) return std::nullopt;
      loop.formulas.push_back((*results)[i]);
      loop.outputs.push_back(made[i]);
    }
    const bool keeps_shape = !loop.inputs.empty() && common_shape(graph_.types(loop.inputs)) ==
                                                         common_shape(graph_.types(reader.inputs));
    return keeps_shape && loop.is_small() ? std::optional(std::move(loop)) : std::nullopt;
  }

  bool take_in(Node& node, const VectorLoop& reader, TensorId input) {
    const std::optional<Source> source = source_of(node, input);
    if (!source) return false;
    graph_.origin = node.origin;
    const std::optional<VectorLoop> loop = fused(*source, reader, input);
    if (!loop) {
      graph_.nodes().resize(indexed_);
      return false;
    }
    for (int view = indexed_; view < std::ssize(graph_.nodes()); ++view) retain(graph_.nodes()[view]);
    index_new_nodes();
    Node joined{loop->op(graph_), loop->inputs, loop->outputs, node.origin};
    // It counts in the row of the layer with more of the work.
    const Index theirs = Formulas(formulas_of(*map_results(*source->map.op))).operations();
    if (!source->stays && source->map.origin.phase == node.origin.phase &&
        theirs >= Formulas(reader.formulas).operations())
      joined.origin = source->map.origin;
    job_.log.rewrites.push_back({"fuse_chain", "built-in", node.origin.layer});
    count(node, -1);
    retain(joined);
    if (!source->stays) {
      for (const Node& view : source->views) count(view, -1);
      count(source->map, -1);
      // Its results may now come from the fused node.
      graph_.nodes()[uses_[source->map.outputs[0]].producer].outputs.clear();
    }
    node = std::move(joined);
    return true;
  }

  bool take_in_an_input(Node& node) {
    const std::optional<VectorLoop> reader = VectorLoop::of(node);
    if (!reader) return false;
    const Index elements = common_shape(graph_.types(node.inputs)).product();
    return std::ranges::any_of(reader->inputs, [&](TensorId id) {
      // An operand that is broadcast would be computed again for each element.
      return elements > 0 && graph_.info(id).type.shape.product() == elements && take_in(node, *reader, id);
    });
  }

  bool join_reduction(const Node& node) {
    const MapResults* results = map_results(*node.op);
    if (results == nullptr || results->size() > 1 || !is_float(results->front().dtype)) return false;
    VectorLoop loop;
    std::vector<Expr> operands;
    for (const Tensor input : graph_.tensors(node.inputs)) operands.push_back(loop.read(input));
    if (loop.inputs.size() != 1) return false;
    TensorId total = loop.inputs[0];
    while (uses_[total].all_readers() == 1 && producer_of(total) != nullptr &&
           is_reshape(*producer_of(total)->op))
      total = producer_of(total)->inputs[0];
    const Node* maker = producer_of(total);
    const FusedReduction* reduction = maker != nullptr ? fused_reduction(*maker->op) : nullptr;
    if (reduction == nullptr || !may_fuse(*maker) || maker->origin.phase != node.origin.phase ||
        maker->origin.stage != node.origin.stage)
      return false;
    const auto position = std::ranges::find(maker->outputs, total) - maker->outputs.begin();
    const MapResult& stored = reduction->results[position];
    // The first result's type decides that of the partial sums.
    if (!is_float(stored.dtype) || !is_float(reduction->results[0].dtype) || uses_[total].all_readers() > 1)
      return false;
    FusedReduction wider = *reduction;
    wider.results[position] = {substitute(substitute(results->front().formula, operands), {stored.formula}),
                               results->front().dtype};
    if (Formulas({wider.results[position].formula}).operations() > kMostResultOperations) return false;
    replace_result(uses_[total].producer, static_cast<int>(position),
                   reduction_op(joined_name(maker->op->name(), node.op->name()), std::move(wider)), node);
    job_.log.rewrites.push_back({"fuse_chain", "built-in", node.origin.layer});
    return true;
  }

  /// Gives the reduction at `at` another op, whose result at `position` then stands for the map's.
  void replace_result(int at, int position, const OpPtr& op, const Node& map) {
    const TensorId result = map.outputs[0];
    graph_.origin = map.origin;
    const Tensor total = graph_.add(op, graph_.tensors(graph_.nodes()[at].inputs))[position];
    graph_.nodes().pop_back();
    const bool is_reshaped = reshape(total, graph_.info(result).type.shape) != total;
    graph_.nodes()[at].op = op;
    graph_.nodes()[at].outputs[position] = is_reshaped ? total.id : result;
    uses_.resize(graph_.tensor_count());
    uses_[total.id].phase = map.origin.phase;
    uses_[total.id].producer = uses_[result].producer = at;
    if (!is_reshaped) return;
    graph_.nodes().back().outputs = {result};
    retain(graph_.nodes().back());
    index_new_nodes();
  }

  const RewriteJob& job_;
  Graph& graph_;
  std::vector<Use> uses_;
  int indexed_ = 0;
};

}  // namespace

bool fuse_chains(const RewriteJob& job) { return ChainFusion(job).run(); }

}  // namespace tilesim::compiler
