#include "graph/rewrite.hpp"

#include <set>
#include <span>

#include "base/words.hpp"
#include "graph/matcher.hpp"

namespace tilesim::graph {
namespace {

// Rules of one priority that go past either limit are taken never to stop.
constexpr int kMostSweeps = 256;
constexpr std::size_t kMostRewritesPerNode = 64;

std::string describe(const Rule& rule) { return fmt::format("'{}' ({})", rule.name, rule.origin); }

/// One pass over the graph. Returns the rules that applied.
std::set<std::string> sweep(const RewriteJob& job, std::span<const Rule* const> rules) {
  std::set<std::string> applied;
  Matcher matcher(job);
  job.graph.rewrite([&](const Node& node) -> std::optional<Tensors> {
    for (const Rule* rule : rules) {
      if (!matcher.matches(*rule, node)) continue;
      applied.insert(describe(*rule));
      job.log.rewrites.push_back({rule->name, rule->origin, node.origin.layer});
      return at_place("the rule " + describe(*rule), [&] { return matcher.replace(*rule); });
    }
    return std::nullopt;
  });
  if (!applied.empty()) job.graph.prune(job.kept);
  return applied;
}

void apply_until_stable(const RewriteJob& job, std::span<const Rule* const> rules) {
  const std::size_t most_rewrites =
      job.log.rewrites.size() + kMostRewritesPerNode * job.graph.nodes().size() + kMostSweeps;
  std::set<std::string> recent;
  std::vector<std::set<std::string>> history;
  while (std::ssize(history) < kMostSweeps && job.log.rewrites.size() <= most_rewrites) {
    history.push_back(sweep(job, rules));
    if (history.back().empty()) return;
  }
  for (std::size_t round = history.size() / 2; round < history.size(); ++round) recent.merge(history[round]);
  refuse("these rules rewrite for ever: {}; a replacement must not match again, so tighten its constraint",
         join({recent.begin(), recent.end()}));
}

}  // namespace

void apply_rules(const RewriteJob& job, std::vector<const Rule*> rules) {
  std::ranges::stable_sort(rules, {}, &Rule::priority);
  for (auto first = rules.begin(); first != rules.end();) {
    const auto end = std::ranges::upper_bound(rules, (*first)->priority, {}, &Rule::priority);
    apply_until_stable(job, {first, end});
    first = end;
  }
}

}  // namespace tilesim::graph
