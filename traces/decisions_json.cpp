#include "traces/decisions_json.hpp"

#include <nlohmann/json.hpp>

namespace tilesim::traces {

Json decisions_object(const Report& report) {
  const auto layer_name = [&](int layer) { return layer < 0 ? std::string() : report.layers[layer].name; };
  Json placements = Json::array();
  for (const TensorPlacement& tensor : report.decisions.placements) {
    placements.push_back({{"tensor", tensor.tensor},
                          {"place", tensor.place},
                          {"layout", tensor.layout},
                          {"bytes", tensor.bytes},
                          {"reason", tensor.reason}});
  }
  Json moves = Json::array();
  for (const Move& move : report.decisions.moves) {
    moves.push_back({{"op", move.op},
                     {"tensor", move.tensor},
                     {"layer", layer_name(move.layer)},
                     {"count", move.count},
                     {"bytes", move.bytes},
                     {"cycles", move.cycles}});
  }
  Json rewrites = Json::array();
  for (const Rewrite& rewrite : report.decisions.rewrites) {
    rewrites.push_back(
        {{"rule", rewrite.rule}, {"origin", rewrite.origin}, {"layer", layer_name(rewrite.layer)}});
  }
  return {{"placements", std::move(placements)},
          {"moves", std::move(moves)},
          {"rewrites", std::move(rewrites)},
          {"obstacles", report.decisions.obstacles}};
}

}  // namespace tilesim::traces
