// A local search. A move changes one site's cut, lets the change spread to the neighbours that can follow it,
// and keeps as much of that as pays.
#include "compiler/passes/sharding/search.hpp"

#include <numeric>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "kernels/collectives/link_steps.hpp"

namespace tilesim::compiler {
namespace {

/// Each member counts before the next.
struct ShardingCost {
  Index impossible = 0;
  Index undivided = 0;  ///< What the plan says is divided, and is not.
  double cycles = 0;

  void add(const ShardingCost& other, Index times) {
    impossible += other.impossible * times;
    undivided += other.undivided * times;
    cycles += other.cycles * static_cast<double>(times);
  }
  /// By more than rounding.
  bool beats(const ShardingCost& other) const {
    constexpr double kLeastGain = 0.5;
    return std::tuple(impossible, undivided, cycles + kLeastGain) <
           std::tuple(other.impossible, other.undivided, other.cycles);
  }
};

Index prime_factors(int number) {
  Index count = 0;
  for (int factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) ++count;
  }
  return count;
}

class ShardingSearch {
 public:
  ShardingSearch(SiteGraph sites, Mesh mesh, const PlanOptions& plan, const tiles::Target& target)
      : sites_(std::move(sites)),
        mesh_(std::move(mesh)),
        cuts_(sites_.vertices.size()),
        visits_(cuts_.size()),
        bytes_per_cycle_(kernels::uses_main_memory(target, plan)
                             ? target.main.bandwidth / target.clock
                             : target.fabric.bytes_per_cycle * target.tiles.count) {
    for (const SiteGraph::Vertex& vertex : sites_.vertices) {
      const Site& site = vertex.site;
      double cycles = 0;
      if (site.op()) {
        const auto outputs = site.operands().begin() + site.inputs();
        const DType dtype = site.operands().empty() ? DType::Float32 : site.operands()[0].dtype;
        cycles = static_cast<double>(
                     site.op()->flops({site.operands().begin(), outputs}, {outputs, site.operands().end()})) /
                 (2 * peak_macs_per_cycle(target.tiles, dtype, plan.partials) * target.tiles.count);
      }
      arithmetic_.push_back(cycles);
    }
    for (int axis = 0; axis < mesh_.size(); ++axis) factors_[axis] = prime_factors(mesh_[axis].parts);
    for (int site = 0; site < std::ssize(cuts_); ++site) site_costs_.push_back(site_cost(site));
    for (const SiteGraph::Edge& edge : sites_.edges) edge_costs_.push_back(edge_cost(edge));
  }

  void run() {
    constexpr int kMostSweeps = 8;
    std::vector<int> heaviest_first(cuts_.size());
    std::iota(heaviest_first.begin(), heaviest_first.end(), 0);
    std::ranges::stable_sort(heaviest_first, std::greater(), [&](int site) {
      return arithmetic_[site] * static_cast<double>(sites_.vertices[site].count);
    });
    // The second round fits the earlier axes to the later.
    for (int round = 0; round < std::min(2, mesh_.size()); ++round) {
      for (axis_ = 0; axis_ < mesh_.size(); ++axis_) {
        bool improved = true;
        for (int sweep = 0; sweep < kMostSweeps && std::exchange(improved, false); ++sweep) {
          for (const int site : heaviest_first) improved = improve(site) || improved;
        }
      }
    }
  }

  ShardingCost total() const {
    ShardingCost sum;
    for (std::size_t site = 0; site < cuts_.size(); ++site)
      sum.add(site_costs_[site], sites_.vertices[site].count);
    for (std::size_t edge = 0; edge < edge_costs_.size(); ++edge)
      sum.add(edge_costs_[edge], sites_.edges[edge].count);
    return sum;
  }

  ShardingChoice choice() const { return {mesh_, cuts_}; }

 private:
  using Holding = SiteGraph::Holding;

  Sharding sharding_at(const SiteGraph::End& end) const {
    return sites_.vertices[end.site].site.sharding_of(end.operand, cuts_[end.site]);
  }

  /// How often a cut goes against what its mesh axis is for.
  Index offences(const SiteGraph::Vertex& vertex, const SiteCut& cut, const MeshAxis& axis) const {
    const Site& site = vertex.site;
    Index count = site.is_product() && cut.axis < 0 ? 1 : 0;
    for (int operand = 0; operand < std::ssize(vertex.holdings); ++operand) {
      const Holding holding = vertex.holdings[operand];
      if (holding == Holding::Other) continue;
      const Index sharding = site.sharding_of(operand, cut);
      bool is_right = (sharding > 0) == (holding == Holding::Cache || axis.kind == MeshAxis::Kind::Tensor);
      if (holding == Holding::Experts && axis.kind == MeshAxis::Kind::Expert)
        is_right = sharding * axis.parts == site.operands()[operand].shape.product();
      count += is_right ? 0 : 2;
    }
    return count;
  }

  ShardingCost site_cost(int number) const {
    const SiteGraph::Vertex& vertex = sites_.vertices[number];
    const Site& site = vertex.site;
    ShardingCost cost{.cycles = arithmetic_[number]};
    AxisSet reduced = 0;
    for (int axis = 0; axis < mesh_.size(); ++axis) {
      const SiteCut& cut = cuts_[number][axis];
      cost.undivided += factors_[axis] * offences(vertex, cut, mesh_[axis]);
      if (cut.axis >= 0) cost.cycles *= (site.is_uneven(cut) ? 2.0 : 1.0) / mesh_[axis].parts;
      if (site.reduces_across(cut)) reduced |= 1U << axis;
    }
    if (site.op() ? site.op()->is_view() : vertex.role != Role::Input) return cost;
    double bytes = 0;
    for (int operand = 0; operand < std::ssize(site.operands()); ++operand) {
      bytes = static_cast<double>(site.operands()[operand].bytes()) /
              parts_of(site.sharding_of(operand, cuts_[number]), mesh_);
      cost.cycles += bytes / bytes_per_cycle_;
    }
    if (reduced != 0) cost.cycles += mesh_.setup_cycles() + 2 * mesh_.gathering(reduced).cycles(bytes);
    return cost;
  }

  bool is_overwritten_at(const SiteGraph::End& end) const {
    const Site& site = sites_.vertices[end.site].site;
    for (int output = 0; site.op() && site.inputs() + output < std::ssize(site.operands()); ++output) {
      if (site.op()->overwrites(output) == end.operand) return true;
    }
    return false;
  }

  /// Each pass brings a tensor once to each sharding that it needs, and summands are added up only once.
  ShardingCost edge_cost(const SiteGraph::Edge& edge) {
    const SiteGraph::Vertex& maker = sites_.vertices[edge.maker.site];
    const TensorType& type = maker.site.operands()[edge.maker.operand];
    const Sharding made = sharding_at(edge.maker);
    Sharding home = made;
    ShardingCost cost;
    bool is_saved = false;
    brought_.clear();
    for (const SiteGraph::End& reader : edge.readers) {
      const Sharding wanted = sharding_at(reader);
      is_saved = is_saved || (reader.in_backward_pass && !edge.maker.in_backward_pass);
      if (wanted == made || wanted == home) continue;
      bool is_possible = maker.role == Role::Result || !is_overwritten_at(reader);
      for (int axis = 0; axis < mesh_.size(); ++axis)
        is_possible = is_possible && (wanted[axis] != kSummand || made[axis] == kSummand);
      cost.impossible += is_possible ? 0 : 1;
      const std::pair key(wanted, reader.in_backward_pass);
      if (!is_possible || std::ranges::count(brought_, key) > 0) continue;
      brought_.push_back(key);
      cost.cycles +=
          reshard_cycles(type, has_summands(wanted) ? made : home, wanted, mesh_, bytes_per_cycle_);
      if (has_summands(home) && !has_summands(wanted)) home = wanted;
    }
    if (edge.is_sent) cost.cycles += reshard_cycles(type, home, summed(home), mesh_, bytes_per_cycle_);
    // Keeping a byte for the backward pass is taken to be worse than gathering it again.
    if (is_saved && maker.role == Role::Result && maker.holdings[edge.maker.operand] == Holding::Other)
      cost.cycles += 2 * mesh_.gathering(mesh_.all()).cycles_per_byte * static_cast<double>(type.bytes()) /
                     parts_of(home, mesh_);
    return cost;
  }

  /// Adds to `change` what that does to the total.
  void set_cut(int site, const SiteCut& cut, ShardingCost& change) {
    const auto replace = [&](ShardingCost& old, const ShardingCost& next, Index count) {
      change.add(old, -count);
      change.add(old = next, count);
    };
    cuts_[site][axis_] = cut;
    replace(site_costs_[site], site_cost(site), sites_.vertices[site].count);
    for (const int edge : sites_.vertices[site].edges)
      replace(edge_costs_[edge], edge_cost(sites_.edges[edge]), sites_.edges[edge].count);
  }

  bool is_worth_trying(int site, const SiteCut& cut) const {
    const SiteGraph::Vertex& vertex = sites_.vertices[site];
    SiteCuts cuts = cuts_[site];
    const SiteCut old = std::exchange(cuts[axis_], cut);
    return cut != old && vertex.site.allows(cuts, mesh_) &&
           offences(vertex, cut, mesh_[axis_]) <= offences(vertex, old, mesh_[axis_]);
  }

  /// Queues the neighbours that can take the site's operands as they now lie.
  void spread_from(int site, std::vector<std::pair<int, SiteCut>>& queue) {
    const SiteCut& cut = cuts_[site][axis_];
    const auto offer = [&](const SiteGraph::End& own, const SiteGraph::End& other) {
      if (own.site != site || visits_[other.site] == visit_) return;
      const Site& neighbour = sites_.vertices[other.site].site;
      const Index sharding = sites_.vertices[site].site.sharding_of(own.operand, cut);
      // An operand that the cut does not touch says nothing about its neighbours, and only views are sure to
      // have no other summand.
      if (sharding == kWhole && cut.axis != SiteCut::kNone) return;
      if (sharding == kSummand && !(neighbour.op() && neighbour.op()->is_view())) return;
      if (neighbour.sharding_of(other.operand, cuts_[other.site][axis_]) == sharding) return;
      const std::optional<SiteCut> next = neighbour.cut_for(other.operand, sharding, mesh_[axis_].parts);
      if (!next || !is_worth_trying(other.site, *next)) return;
      visits_[other.site] = visit_;
      queue.emplace_back(other.site, *next);
    };
    for (const int number : sites_.vertices[site].edges) {
      const SiteGraph::Edge& edge = sites_.edges[number];
      for (const SiteGraph::End& reader : edge.readers) {
        offer(edge.maker, reader);
        offer(reader, edge.maker);
      }
    }
  }

  bool try_move(int first, const SiteCut& cut) {
    constexpr std::size_t kReachOfProducts = 400;
    constexpr std::size_t kReach = 40;
    const std::size_t reach = sites_.vertices[first].site.is_product() ? kReachOfProducts : kReach;
    visits_[first] = ++visit_;
    std::vector<std::pair<int, SiteCut>> queue{{first, cut}};
    ShardingCost change;
    ShardingCost best;
    std::size_t kept = 0;
    std::size_t done = 0;
    while (done < std::min(reach, queue.size())) {
      const int site = queue[done].first;
      // The queue keeps the old cut, to go back to.
      set_cut(site, std::exchange(queue[done].second, cuts_[site][axis_]), change);
      ++done;
      if (change.beats(best)) std::tie(best, kept) = std::pair(change, done);
      spread_from(site, queue);
    }
    for (; done > kept; --done) set_cut(queue[done - 1].first, queue[done - 1].second, change);
    return kept > 0;
  }

  bool improve(int site) {
    check_interrupt();
    bool improved = false;
    for (const SiteCut& cut : sites_.vertices[site].site.choices(cuts_[site], axis_, mesh_))
      improved = (is_worth_trying(site, cut) && try_move(site, cut)) || improved;
    return improved;
  }

  SiteGraph sites_;
  Mesh mesh_;
  std::vector<SiteCuts> cuts_;
  std::vector<int> visits_;
  double bytes_per_cycle_;
  std::vector<double> arithmetic_;
  std::array<Index, kMostMeshAxes> factors_{};
  std::vector<ShardingCost> site_costs_;
  std::vector<ShardingCost> edge_costs_;
  std::vector<std::pair<Sharding, bool>> brought_;
  int axis_ = 0;
  int visit_ = 0;
};

}  // namespace

ShardingChoice choose_shardings(const SiteGraph& sites, const PlanOptions& plan,
                                const tiles::Target& target) {
  std::vector<ShardingSearch> searches;
  for (int rows = plan.tensor_parallel; rows > 1 || searches.empty(); --rows) {
    if (plan.tensor_parallel % rows == 0)
      searches.emplace_back(sites, Mesh(plan, target, rows), plan, target);
  }
  parallel_for(std::ssize(searches), [&](Index number) { searches[number].run(); });
  const ShardingSearch* best = &searches.front();
  for (const ShardingSearch& search : searches) {
    if (search.total().beats(best->total())) best = &search;
  }
  return best->choice();
}

}  // namespace tilesim::compiler
