#include "traces/generation.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "traces/figures.hpp"
#include "traces/json.hpp"
#include "traces/terminal.hpp"

namespace tilesim::traces {

double Generation::seconds_per_token() const {
  return ratio(seconds - first_token_seconds(), new_tokens - 1);
}

double Generation::tokens_per_second() const {
  return ratio(last.samples, new_tokens > 1 ? seconds_per_token() : seconds);
}

std::string generation_json(const Generation& generation) {
  const Report& last = generation.last;
  Json steps = Json::array();
  for (const Generation::Step& step : generation.simulated)
    steps.push_back({{"context", step.context}, {"seconds", step.seconds}});
  Json object{{"format", 1},
              {"model", last.model},
              {"arch", last.arch},
              {"validation", last.validation},
              {"settings", last.settings},
              {"chips", last.chips},
              {"sequences", last.samples},
              {"prompt", generation.prompt},
              {"new", generation.new_tokens},
              {"first_token_seconds", generation.first_token_seconds()},
              {"seconds_per_token", generation.seconds_per_token()},
              {"tokens_per_second", generation.tokens_per_second()},
              {"seconds", generation.seconds},
              {"energy_joules", generation.estimates.energy_joules()},
              {"joules_per_token", ratio(generation.estimates.energy_joules(), generation.all_new_tokens())},
              {"cache_bytes", generation.cache_bytes},
              {"memory",
               {{"fits", last.memory.fits},
                {"weight_bytes", generation.memory.weights},
                {"cache_bytes", generation.memory.cache},
                {"activation_bytes", generation.memory.activations}}},
              {"simulated_steps", steps},
              {"notes", last.notes}};
  if (!generation.tokens.empty()) object["tokens"] = generation.tokens;
  return json_text(object);
}

std::string generation_text(const Generation& generation) {
  const Report& last = generation.last;
  const GenerationMemory& memory = generation.memory;
  std::vector<TextRow> rows{{"fits", last.memory.fits ? "yes" : "NO; the times hold only if it did"},
                            {"first token", scaled(generation.first_token_seconds(), "s")}};
  if (generation.new_tokens > 1) {
    rows.push_back({"each later one", fmt::format("{}, or {} tokens/s over all sequences",
                                                  scaled(generation.seconds_per_token(), "s"),
                                                  scaled(generation.tokens_per_second()))});
  }
  rows.insert(
      rows.end(),
      {{"in all", fmt::format("{}, from {} simulated steps", scaled(generation.seconds, "s"),
                              generation.simulated.size())},
       {"energy", scaled(ratio(generation.estimates.energy_joules(), generation.all_new_tokens()), "J") +
                      " for each new token"},
       {"memory of a chip", fmt::format("{} of weights, {} of cache, {} of activations, buffers and code",
                                        format_bytes(memory.weights), format_bytes(memory.cache),
                                        format_bytes(memory.activations))},
       {"validation", last.validation}});
  for (const std::vector<Index>& tokens : generation.tokens)
    rows.push_back({"tokens", fmt::format("{}", fmt::join(tokens, " "))});
  return fmt::format("{} on {} x {}: {} x {} tokens in, {} out\n\n{}", last.model, last.chips, last.arch,
                     grouped(last.samples), grouped(generation.prompt), grouped(generation.new_tokens),
                     text_table(rows, "ll"));
}

}  // namespace tilesim::traces
