#pragma once

#include "frontends/huggingface/config.hpp"
#include "kernels/attention/rotary.hpp"

namespace tilesim::frontends {

/// The rotary positions of a model's full or sliding layers, in the spelling of transformers 4 or 5.
class Rope {
 public:
  Rope(const Config& config, bool sliding);

  /// For heads of that depth, in a sequence of that length.
  Rotation rotation(Index depth, Index length) const;
  /// How many positions the model takes.
  Index reach() const;

 private:
  double number(const std::string& key, std::optional<double> fallback = std::nullopt) const;
  double original_positions() const;
  double stretch() const;
  void scale_as_llama3(Rotation& rotation) const;
  void scale_as_yarn(Rotation& rotation) const;
  void scale_as_longrope(Rotation& rotation, Index length) const;

  const Config& config_;
  Field parameters_;
  std::string type_ = "default";
  double theta_ = 0;
};

}  // namespace tilesim::frontends
