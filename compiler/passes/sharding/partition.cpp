// Writes the step again as one chip's part of it.
#include "compiler/passes/sharding/search.hpp"
#include "compiler/passes/sharding/sharding.hpp"
#include "compiler/passes/sharding/split_sum.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

using kernels::Expr;

class Partitioner {
 public:
  Partitioner(Model& model, const SiteGraph& sites, const ShardingChoice& choice, const tiles::Target& target)
      : graph_(model.graph),
        plan_(model.plan),
        sites_(sites),
        choice_(choice),
        mesh_(choice.mesh),
        resharder_(mesh_, plan_.copies()),
        splitter_(mesh_, plan_, target),
        parts_(graph_.tensor_count()) {}

  void run(Gradients& gradients, std::vector<SentTensor>& sent) {
    for (Gradient& gradient : gradients) gradients_.emplace(graph_.current(gradient.value), &gradient);
    for (SentTensor& tensor : sent) sent_.emplace(graph_.current(tensor.tensor), &tensor);
    const std::vector<Node> nodes = std::exchange(graph_.nodes(), {});
    for (const auto& [id, site] : sites_.site_of_source) divide_source(id, site);
    for (const auto& source : sites_.site_of_source) hand_over(source.first);
    for (std::size_t at = 0; at < nodes.size(); ++at) {
      graph_.origin = nodes[at].origin;
      at_place(graph_.place_of(graph_.origin.layer), [&] { add(nodes[at], sites_.site_of_node[at]); });
      for (const TensorId output : nodes[at].outputs) hand_over(output);
    }
  }

 private:
  struct Held {
    Tensor part;
    Sharding sharding{};
  };
  struct Parts {
    Dims shape;
    Origin origin;
    Held made;
    Held home;  ///< As it was made, or as its summands were first added up.
    std::map<std::tuple<traces::Phase, int, Sharding>, Tensor> brought;
    std::optional<Node> product;  ///< That made its summands.
  };

  void divide_source(TensorId id, int site) {
    TensorInfo& info = graph_.info(id);
    const Held held{graph_.tensor(id), sites_.vertices[site].site.sharding_of(1, choice_.cuts[site])};
    parts_[id] = {info.type.shape, {}, held, held};
    info.divide(divisions_of(held.sharding, mesh_), local_shape(info.type.shape, held.sharding, mesh_));
    // No later pass may take the whole value for that of a part.
    if (info.role == Role::Constant && !info.divided.divisions.empty()) info.role = Role::State;
  }

  Tensor bring(TensorId id, const Sharding& wanted) {
    Parts& parts = parts_[id];
    const Held& from = has_summands(wanted) ? parts.made : parts.home;
    if (from.sharding == wanted) return from.part;
    const Origin origin = graph_.origin;
    Tensor& brought = parts.brought[{origin.phase, origin.stage, wanted}];
    const bool beside_maker = origin.phase == parts.origin.phase && origin.stage == parts.origin.stage;
    const bool adds_up = beside_maker && has_summands(parts.home.sharding) && !has_summands(wanted);
    if (!brought && adds_up && parts.product && parts.brought.size() == 1) {
      const Origin reader = std::exchange(graph_.origin, parts.origin);
      brought = splitter_.split(graph_, *parts.product, parts.shape, from.sharding, wanted);
      graph_.origin = reader;
    }
    if (!brought) brought = resharder_.reshard(from.part, parts.shape, from.sharding, wanted);
    if (adds_up) parts.home = {brought, wanted};
    return brought;
  }

  /// Each chip reduces its own elements, and the totals meet before the results are made of them.
  Tensors reduce_across(const Op& op, const Tensors& inputs, AxisSet set, Index count) {
    const kernels::FusedReduction& fused = *kernels::fused_reduction(op);
    const bool is_mean = fused.reduction == kernels::Reduction::Mean;
    const DType dtype = is_float(fused.results[0].dtype) ? DType::Float32 : fused.results[0].dtype;
    const bool has_floats = std::ranges::any_of(inputs, [](const Tensor& x) { return is_float(x.dtype()); });
    kernels::FusedReduction own{is_mean ? kernels::Reduction::Sum : fused.reduction, fused.axes, fused.terms};
    kernels::FusedReduction joint{own.reduction, {0}, {}, fused.results};
    std::vector<Expr> totals;
    for (int term = 0; term < std::ssize(fused.terms); ++term) {
      own.results.push_back({Expr::operand(term), has_floats ? DType::Float32 : dtype});
      joint.terms.push_back(Expr::operand(term));
      totals.push_back(is_mean ? Expr::operand(term) / static_cast<double>(count) : Expr::operand(term));
    }
    for (kernels::MapResult& result : joint.results) result.formula = substitute(result.formula, totals);

    Tensors rows = reduce_fused(op.name(), inputs, own);
    const Dims shape = rows[0].shape();
    for (Tensor& row : rows) row = kernels::reshape(row, {1, -1});
    const Tensor all = kernels::concat(rows, 1);
    const bool adds = own.reduction == kernels::Reduction::Sum;
    const Tensor met =
        adds ? all_reduce(all, resharder_.along(set)) : all_gather(all, 0, resharder_.along(set));
    for (Index term = 0; term < std::ssize(rows); ++term)
      rows[term] = kernels::slice(met, 1, term * shape.product(), shape.product());
    Tensors results = adds ? map(op.name(), rows, joint.results) : reduce_fused(op.name(), rows, joint);
    for (Tensor& result : results) result = kernels::reshape(result, shape);
    return results;
  }

  Tensors compute(const Node& node, const Site& site, const SiteCuts& cuts, const Tensors& inputs) {
    if (node.op->name() == "reshape")
      return {kernels::reshape(inputs[0],
                               local_shape(site.operands()[1].shape, site.sharding_of(1, cuts), mesh_))};
    AxisSet reduced = 0;
    for (int axis = 0; axis < mesh_.size(); ++axis)
      reduced |= site.reduces_across(cuts[axis]) ? 1U << axis : 0;
    if (reduced != 0) {
      const Dims extents = node.op->space({site.operands().begin(), site.operands().begin() + site.inputs()})
                               .value()
                               .extents();
      return reduce_across(*node.op, inputs, reduced,
                           extents.picked(kernels::fused_reduction(*node.op)->axes).product());
    }
    if (const OpPtr between_replicas = kernels::for_each_shard(*node.op, plan_.shards()))
      return graph_.add(between_replicas, inputs);
    return graph_.add(site.part(node.op, cuts, mesh_), inputs);
  }

  void add(const Node& node, int number) {
    const Site& site = sites_.vertices[number].site;
    const SiteCuts& cuts = choice_.cuts[number];
    Tensors inputs;
    for (int input = 0; input < site.inputs(); ++input)
      inputs.push_back(bring(node.inputs[input], site.sharding_of(input, cuts)));
    const Tensors outputs = compute(node, site, cuts, inputs);
    for (int output = 0; output < std::ssize(outputs); ++output) {
      const TensorInfo& whole = graph_.info(node.outputs[output]);
      const Held held{outputs[output], site.sharding_of(site.inputs() + output, cuts)};
      ensure(held.part.shape() == local_shape(whole.type.shape, held.sharding, mesh_),
             "an op's part has the shape that its iteration space gives");
      if (held.part.info().name.empty()) held.part.info().name = whole.name;
      parts_[node.outputs[output]] = {whole.type.shape, node.origin, held, held};
      // A backward pass that reads the parts needs smaller strips, and loses more than they gain.
      if (site.is_product() && has_summands(held.sharding) && gradients_.empty())
        parts_[node.outputs[output]].product = graph_.nodes().back();
    }
  }

  /// Gives the tensor's part to those who know it from before this pass.
  void hand_over(TensorId id) {
    const Sharding own = summed(parts_[id].made.sharding);
    const auto division = [&](const Sharding& sharding) {
      return Divided{parts_[id].shape, divisions_of(sharding, mesh_)};
    };
    for (auto [entry, end] = gradients_.equal_range(id); entry != end; ++entry) {
      Gradient& gradient = *entry->second;
      const Sharding sharding = gradient.of_weight ? parts_[gradient.of].made.sharding : own;
      gradient.value = bring(id, sharding).id;
      gradient.divided = division(sharding);
    }
    for (auto [entry, end] = sent_.equal_range(id); entry != end; ++entry) {
      entry->second->tensor = bring(id, own).id;
      entry->second->divided = division(own);
    }
  }

  Graph& graph_;
  const PlanOptions& plan_;
  const SiteGraph& sites_;
  const ShardingChoice& choice_;
  const Mesh& mesh_;
  Resharder resharder_;
  SumSplitter splitter_;
  std::vector<Parts> parts_;
  std::multimap<TensorId, Gradient*> gradients_;
  std::multimap<TensorId, SentTensor*> sent_;
};

/// Tells of the matrices that a chip holds more of than its share.
void note_undivided_weights(Model& model, const SiteGraph& sites) {
  std::vector<std::string> names;
  for (const auto& source : sites.site_of_source) {
    const TensorInfo& info = model.graph.info(source.first);
    const Index parts = info.whole_shape().product() / std::max<Index>(1, info.type.shape.product());
    if (sites.vertices[source.second].holdings[0] == SiteGraph::Holding::Kernel &&
        parts < model.plan.tensor_parallel)
      names.push_back(fmt::format("'{}' of {}", info.name, to_string(info.whole_shape())));
  }
  if (names.empty()) return;
  model.notes.push_back(fmt::format(
      "plan.tensor_parallel of {} does not divide {}{}, so chips hold copies", model.plan.tensor_parallel,
      names.front(), names.size() > 1 ? fmt::format(" and {} more weights", names.size() - 1) : ""));
}

}  // namespace

void shard_step(Executable& executable, Gradients& gradients, const std::set<TensorId>& expert_weights,
                const std::map<TensorId, TensorId>& originals) {
  Model& model = executable.model;
  if (model.plan.shards() == 1) return;
  ShardingNeeds needs{.originals = originals, .expert_weights = expert_weights};
  for (const auto& [copy, original] : originals) {
    if (expert_weights.contains(original)) needs.expert_weights.insert(copy);
  }
  for (const SentTensor& tensor : executable.sent) needs.sent.insert(model.graph.current(tensor.tensor));
  for (const Gradient& gradient : gradients) {
    const TensorId value = model.graph.current(gradient.value);
    if (gradient.of_weight) {
      needs.gradients.emplace(gradient.of, value);
    } else {
      needs.sent.insert(value);
    }
  }
  const SiteGraph sites(model.graph, needs);
  const ShardingChoice choice = choose_shardings(sites, model.plan, executable.target);
  Partitioner(model, sites, choice, executable.target).run(gradients, executable.sent);
  note_undivided_weights(model, sites);
}

}  // namespace tilesim::compiler
