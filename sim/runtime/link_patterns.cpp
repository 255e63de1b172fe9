#include "sim/runtime/link_patterns.hpp"

namespace tilesim::sim {
namespace {

std::vector<const tiles::LinkEnd*> sends_of(const tiles::Program& program) {
  std::vector<const tiles::LinkEnd*> sends;
  for (const tiles::Step& step : program.steps) {
    const auto* links = std::get_if<tiles::LinkStart>(&step.action);
    if (links == nullptr) continue;
    for (const tiles::LinkEnd& end : links->sends) sends.push_back(&end);
    if (!links->engine) continue;
    for (const std::vector<tiles::LinkLeg>& lane : links->engine->lanes) {
      for (const tiles::LinkLeg& leg : lane) {
        for (const tiles::LinkEnd& end : leg.sends) sends.push_back(&end);
      }
    }
  }
  return sends;
}

}  // namespace

std::optional<LinkPatterns> find_link_patterns(const compiler::Executable& executable,
                                               const exchange::ChipOrder& order) {
  LinkPatterns found;
  std::map<std::tuple<int, int, std::vector<int>>, int> numbers;
  for (int program = 0; program < order.programs; ++program) {
    for (const tiles::LinkEnd* end : sends_of(executable.stages[program].loaded.program)) {
      std::vector<int> peers(executable.model.plan.copies());
      for (int copy = 0; copy < std::ssize(peers); ++copy)
        peers[copy] = static_cast<int>(end->replica(copy, 0));
      if (end->depth >= 0 || std::ranges::min(peers) < 0) return std::nullopt;
      const auto [entry, is_new] =
          numbers.try_emplace({program, end->stage, peers}, static_cast<int>(numbers.size()));
      found.pattern_of[end] = entry->second;
      if (!is_new) continue;
      exchange::SharedNetwork::Pairs& pairs = found.patterns.emplace_back();
      for (int copy = 0; copy < std::ssize(peers); ++copy)
        pairs.emplace_back(order.chip(copy, program), order.chip(peers[copy], end->stage));
    }
  }
  return found;
}

}  // namespace tilesim::sim
