#include "compiler/lowering/turns.hpp"

#include <set>
#include <unordered_map>

namespace tilesim::compiler {
namespace {

/// All that a strip's steps depend on, apart from its mask and its place in a sum.
std::string shape_of(const Problem& problem, const Group& group, const Strips& strips,
                     const GroupOperands& operands, const Dims& position) {
  Fingerprint print;
  print.add(strips.box(position).extent);
  for (int member = 0; member <= group.last - group.first; ++member) {
    const Kind& kind = problem.kind(group.first + member);
    const int chained = member > 0 ? chained_input(problem.graph, group.first + member) : -1;
    for (int input = 0; input < std::ssize(kind.inputs); ++input) {
      const Value whole =
          input == chained ? Value::uniform(kind.inputs[input], 0) : operands.inputs[member][input];
      strips.describe_input(print, member, input, whole, position);
    }
    strips.op(member, {position})->describe(print);
  }
  return print.bytes();
}

/// For each axis and block, a number that is equal for blocks of one shape.
std::vector<std::vector<int>> classify_blocks(const Problem& problem, const Group& group,
                                              const Strips& strips, const GroupOperands& operands) {
  const Dims& counts = strips.counts();
  std::vector<std::vector<int>> classes(counts.size());
  for (const Index axis : strips.order()) {
    std::unordered_map<std::string, int> known;
    for (Index block = 0; block < counts[axis]; ++block) {
      const Dims position = Dims::filled(counts.size(), 0).with(axis, block);
      classes[axis].push_back(
          known.try_emplace(shape_of(problem, group, strips, operands, position), known.size())
              .first->second);
    }
  }
  return classes;
}

}  // namespace

Turns list_turns(const Problem& problem, const Group& group, const Strips& strips,
                 const GroupOperands& operands) {
  const std::vector<std::vector<int>> classes = classify_blocks(problem, group, strips, operands);
  const Index per_sum = strips.strips_per_sum();
  Turns turns;
  std::map<std::tuple<Index, Coverage, bool, bool>, int> known;
  std::vector<std::pair<Index, Coverage>> row;
  for (Index first = 0; first < strips.counts().product(); first += per_sum) {
    row.clear();
    for (Index number = first; number < first + per_sum; ++number) {
      const Coverage coverage = strips.coverage(strips.position_of(number));
      if (coverage != Coverage::None) row.emplace_back(number, coverage);
    }
    if (row.empty()) row.emplace_back(first, Coverage::Some);
    for (const auto& [number, coverage] : row) {
      const Strip strip{strips.position_of(number), coverage, number != row.front().first,
                        number == row.back().first};
      Index shape = 0;
      for (const Index axis : strips.order())
        shape += classes[axis][strip.position[axis]] * strips.stride(axis);
      const auto [entry, is_new] =
          known.try_emplace({shape, coverage, strip.continues, strip.finishes}, turns.cases.size());
      if (is_new) turns.cases.push_back({strip, shape / per_sum});
      turns.case_of.push_back(entry->second);
      turns.numbers.push_back(number);
    }
  }
  return turns;
}

std::vector<tiles::AlikeTurns> find_alike(const Strips& strips, const Turns& turns,
                                          const std::vector<std::uint64_t>& patterns) {
  // The machine runs two periods to see that they repeat, and the last one too.
  constexpr Index kLeastPeriods = 4;
  std::set<Index, std::greater<>> periods{1};
  for (const Index axis : strips.order())
    periods.insert(std::ranges::lower_bound(turns.numbers, strips.stride(axis)) - turns.numbers.begin());
  periods.erase(0);
  const Index count = std::ssize(patterns);
  std::vector<bool> starts_period(count);
  std::vector<tiles::AlikeTurns> found;
  for (const Index period : periods) {
    tiles::AlikeTurns alike{period};
    for (Index first = 0, end = 1; first < count; ++end) {
      const bool is_walled = end == count || starts_period[end];
      if (!is_walled && (end - first < period || patterns[end] == patterns[end - period])) continue;
      const bool is_long = end - first >= kLeastPeriods * period;
      if (is_long) alike.ranges.push_back({first, (end - first) / period});
      first = is_walled || is_long ? end : end - period + 1;
    }
    for (const auto& [first, length] : alike.ranges) {
      for (Index done = 0; done < length; ++done) starts_period[first + done * period] = true;
    }
    if (!alike.ranges.empty()) found.insert(found.begin(), std::move(alike));
  }
  return found;
}

}  // namespace tilesim::compiler
