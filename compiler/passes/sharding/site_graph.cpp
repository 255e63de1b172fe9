#include "compiler/passes/sharding/site_graph.hpp"

#include <unordered_map>

namespace tilesim::compiler {
namespace {

using Holding = SiteGraph::Holding;

/// Equal layers have names that differ only in their numbers.
std::string without_digits(std::string name) {
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return name;
}

std::vector<Holding> find_holdings(const Graph& graph, const ShardingNeeds& needs) {
  std::vector<Holding> holdings(graph.tensor_count());
  std::vector<bool> is_fixed(graph.tensor_count());
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const TensorInfo& info = graph.info(id);
    is_fixed[id] = info.role == Role::Weight || info.role == Role::Constant;
    if (info.role == Role::State) holdings[id] = Holding::Cache;
    if (is_matrix_weight(info)) holdings[id] = Holding::Kernel;
    if (info.role == Role::Weight && needs.expert_weights.contains(id)) holdings[id] = Holding::Experts;
  }
  for (const Node& node : graph.nodes()) {
    const bool fixed = std::ranges::all_of(node.inputs, [&](TensorId id) { return is_fixed[id]; });
    Holding holding = Holding::Other;
    for (const TensorId input : node.inputs) {
      if (fixed || (node.op->is_view() && holdings[input] == Holding::Cache))
        holding = std::max(holding, holdings[input]);
    }
    for (const TensorId output : node.outputs) {
      is_fixed[output] = fixed;
      holdings[output] = holding;
    }
  }
  return holdings;
}

class SiteFinder {
 public:
  SiteFinder(const Graph& graph, const ShardingNeeds& needs, SiteGraph& found)
      : graph_(graph), needs_(needs), found_(found), holdings_(find_holdings(graph, needs)) {}

  void find() {
    for (const Node& node : graph_.nodes()) {
      for (const TensorId input : node.inputs) add_source(input);
      add_node(node);
    }
    for (const TensorId id : needs_.sent) add_source(id);
    for (const auto& [weight, gradient] : needs_.gradients) {
      add_source(weight);
      add_source(gradient);
      tensors_[gradient].readers.push_back({found_.site_of_source.at(weight), 0, true});
    }
    join_edges();
  }

 private:
  /// `kind` tells apart what a layer has of the same; each further one of a kind is a site of its own.
  int site_for(const Fingerprint& kind, int layer, const OpPtr& op, const std::vector<TensorId>& operands,
               int inputs) {
    Fingerprint key = kind;
    std::vector<Holding> holdings;
    for (const TensorId id : operands) holdings.push_back(holdings_[id]);
    key.add(holdings, layer < 0 ? "" : without_digits(graph_.layers()[layer].name));
    key.add(seen_[Fingerprint(key).add(layer).bytes()]++);
    const auto [entry, is_new] = sites_.try_emplace(key.bytes(), static_cast<int>(found_.vertices.size()));
    if (is_new) {
      found_.vertices.push_back({Site(op, graph_.types(operands), inputs), std::move(holdings),
                                 op ? Role::Result : graph_.info(operands[0]).role});
    }
    ++found_.vertices[entry->second].count;
    return entry->second;
  }

  /// A source's first operand stands for its gradient.
  void add_source(TensorId id) {
    const TensorInfo& info = graph_.info(id);
    if (info.role == Role::Result || found_.site_of_source.contains(id)) return;
    int site = 0;
    if (const auto original = needs_.originals.find(id); original != needs_.originals.end()) {
      add_source(original->second);
      site = found_.site_of_source.at(original->second);
    } else {
      site = site_for(Fingerprint().add(info.role, info.type, without_digits(info.name)), info.layer, nullptr,
                      {id, id}, 1);
    }
    found_.site_of_source[id] = site;
    tensors_[id].maker = {site, 1};
  }

  void add_node(const Node& node) {
    std::vector<TensorId> operands = node.inputs;
    operands.insert(operands.end(), node.outputs.begin(), node.outputs.end());
    const int inputs = static_cast<int>(node.inputs.size());
    const bool backward = node.origin.phase != traces::Phase::Forward;
    const int site =
        site_for(Fingerprint().add(backward, fingerprint_of(*node.op, graph_.types(node.inputs))),
                 node.origin.layer, node.op, operands, inputs);
    found_.site_of_node.push_back(site);
    for (int operand = 0; operand < std::ssize(operands); ++operand) {
      SiteGraph::Edge& tensor = tensors_[operands[operand]];
      (operand < inputs ? tensor.readers.emplace_back() : tensor.maker) = {site, operand, backward};
    }
  }

  void join_edges() {
    std::map<std::tuple<SiteGraph::End, std::vector<SiteGraph::End>, bool>, int> numbers;
    for (auto& [id, tensor] : tensors_) {
      tensor.is_sent = needs_.sent.contains(id);
      std::set<SiteGraph::End> distinct;
      std::erase_if(tensor.readers, [&](const SiteGraph::End& end) { return !distinct.insert(end).second; });
      const int next = static_cast<int>(found_.edges.size());
      const int edge =
          numbers.try_emplace({tensor.maker, tensor.readers, tensor.is_sent}, next).first->second;
      if (edge == next) {
        found_.edges.push_back(tensor);
        distinct.insert(tensor.maker);
        for (const SiteGraph::End& end : distinct) {
          std::vector<int>& edges = found_.vertices[end.site].edges;
          if (edges.empty() || edges.back() != edge) edges.push_back(edge);
        }
      }
      ++found_.edges[edge].count;
    }
  }

  const Graph& graph_;
  const ShardingNeeds& needs_;
  SiteGraph& found_;
  std::vector<Holding> holdings_;
  std::unordered_map<std::string, int> sites_;
  std::unordered_map<std::string, int> seen_;
  std::map<TensorId, SiteGraph::Edge> tensors_;
};

}  // namespace

SiteGraph::SiteGraph(const Graph& graph, const ShardingNeeds& needs) {
  SiteFinder(graph, needs, *this).find();
}

}  // namespace tilesim::compiler
