#include "frontends/huggingface/rope.hpp"

#include <cmath>
#include <numbers>

#include "base/suggest.hpp"

namespace tilesim::frontends {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

const Field* given(const Field& map, const std::string& key) {
  const Field* value = map.find(key);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

}  // namespace

Rope::Rope(const Config& config, bool sliding) : config_(config), parameters_(config.at("rope_parameters")) {
  const bool by_layer_type = config.has("rope_local_base_freq");
  if (given(parameters_, "full_attention") != nullptr || given(parameters_, "sliding_attention") != nullptr) {
    const Field* own = given(parameters_, sliding ? "sliding_attention" : "full_attention");
    Field chosen = own != nullptr ? *own : Field{};
    parameters_ = std::move(chosen);
  }
  const bool local = sliding && by_layer_type;
  const Field scaling = config.at("rope_scaling");
  if (!local && !scaling.entries().empty()) {
    if (!by_layer_type || parameters_.is_null()) parameters_ = scaling;
    for (const Field& entry : scaling.entries()) parameters_.put(entry);
  }
  theta_ = number("rope_theta", config.positive(local ? "rope_local_base_freq" : "rope_theta"));
  const Field* type = given(parameters_, "rope_type");
  if (type == nullptr) type = given(parameters_, "type");
  if (type == nullptr) return;
  const std::vector<std::string> types{"default", "linear", "dynamic", "llama3", "yarn", "longrope", "su"};
  const std::string& word = type->word();
  type_ = types[at_place(type->where(), [&] { return choose("rotary scaling", word, types); })];
  if (type_ == "su" || (type_ == "yarn" && given(parameters_, "long_factor") != nullptr)) type_ = "longrope";
}

double Rope::number(const std::string& key, std::optional<double> fallback) const {
  const Field* value = given(parameters_, key);
  if (value == nullptr && !fallback) parameters_.reject(fmt::format("needs the key '{}'", key));
  if (value == nullptr) return *fallback;
  if (!(value->number() > 0)) value->reject(fmt::format("must be above 0, and is {}", value->text));
  return value->number();
}

double Rope::original_positions() const {
  const std::string key = "original_max_position_embeddings";
  return config_.positive(key).value_or(number(key, config_.positive("max_position_embeddings")));
}

double Rope::stretch() const {
  return number("factor",
                static_cast<double>(config_.size("max_position_embeddings")) / original_positions());
}

Index Rope::reach() const {
  constexpr double kMostPositions = 1 << 24;
  const Index stated = config_.size("max_position_embeddings");
  if (type_ != "yarn") return stated;
  return std::max(stated, static_cast<Index>(std::min(stretch() * original_positions(), kMostPositions)));
}

Rotation Rope::rotation(Index depth, Index length) const {
  const double share = number("partial_rotary_factor", config_.positive("partial_rotary_factor").value_or(1));
  if (share > 1 || (share < 1 && !config_.flag("partial_rotary")))
    refuse("partial_rotary_factor is {}; it is at most 1, and only some families take less", share);
  Rotation rotation = Rotation::plain(static_cast<Index>(static_cast<double>(depth) * share), theta_);
  // Dynamic scaling begins only beyond the model's positions.
  if (type_ == "linear") {
    for (double& frequency : rotation.frequencies) frequency /= number("factor");
  }
  if (type_ == "llama3") scale_as_llama3(rotation);
  if (type_ == "yarn") scale_as_yarn(rotation);
  if (type_ == "longrope") scale_as_longrope(rotation, length);
  return rotation;
}

/// A pair that turned often within the original positions keeps its pace, and one that turned seldom is
/// slowed.
void Rope::scale_as_llama3(Rotation& rotation) const {
  const double few = number("low_freq_factor");
  const double many = number("high_freq_factor");
  for (double& frequency : rotation.frequencies) {
    const double turns = original_positions() * frequency / kFullTurn;
    const double kept = turns <= few ? 0 : turns >= many ? 1 : (turns - few) / (many - few);
    frequency *= std::lerp(1 / number("factor"), 1.0, kept);
  }
}

/// The same, but the blend is linear in the pair's number.
void Rope::scale_as_yarn(Rotation& rotation) const {
  const auto pairs = static_cast<double>(rotation.frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(original_positions() / (turns * kFullTurn)) / std::log(theta_);
  };
  double first = pair_that_turns(number("beta_fast", 32));
  double last = pair_that_turns(number("beta_slow", 1));
  if (const Field* truncate = given(parameters_, "truncate"); truncate == nullptr || truncate->flag()) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  for (std::size_t pair = 0; pair < rotation.frequencies.size(); ++pair) {
    const double slowed = (static_cast<double>(pair) - first) / (last == first ? 0.001 : last - first);
    rotation.frequencies[pair] *= std::lerp(1.0, 1 / stretch(), std::clamp(slowed, 0.0, 1.0));
  }
  const auto gain = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(stretch(), 1.0)); };
  const auto weight = [&](const char* key) {
    const Field* value = given(parameters_, key);
    return value != nullptr ? value->number() : 0;
  };
  const bool weighted = weight("mscale") != 0 && weight("mscale_all_dim") != 0;
  rotation.amplitude = number("attention_factor",
                              weighted ? gain(weight("mscale")) / gain(weight("mscale_all_dim")) : gain(1));
}

/// Each pair has a factor of its own, and another once the sequence outgrows the original positions.
void Rope::scale_as_longrope(Rotation& rotation, Index length) const {
  const Field& factors =
      parameters_.at(static_cast<double>(length) > original_positions() ? "long_factor" : "short_factor");
  if (factors.list().size() != rotation.frequencies.size())
    factors.reject(
        fmt::format("needs {} numbers, and has {}", rotation.frequencies.size(), factors.items.size()));
  for (std::size_t pair = 0; pair < factors.items.size(); ++pair) {
    if (!(factors.items[pair].number() > 0)) factors.reject("every factor must be above 0");
    rotation.frequencies[pair] /= factors.items[pair].number();
  }
  rotation.amplitude =
      number("attention_factor",
             stretch() <= 1 ? 1 : std::sqrt(1 + std::log(stretch()) / std::log(original_positions())));
}

}  // namespace tilesim::frontends
