#pragma once

#include "frontends/huggingface/config.hpp"
#include "frontends/load_options.hpp"

namespace tilesim::frontends {

/// What the parameters batch, tokens, context and train say about one step.
struct StepShape {
  Index batch = 1;
  Index tokens = 0;  ///< 0 for images.
  Index context = 0;
  bool train = false;     ///< The model has labels and a loss.
  bool training = false;  ///< It will be differentiated.
  bool has_cache = false;
  Index stepwise_prompt = 0;
};

/// The `model.` settings that are none of those parameters, and so keys of the configuration.
std::vector<Field> config_settings(const Settings& settings);
std::vector<std::string> step_parameters(const Config& config);

/// From the settings, or else from the shapes that are fed. Refuses more positions than the model has.
StepShape read_step_shape(const Config& config, const LoadOptions& options, const PlanOptions& plan);

}  // namespace tilesim::frontends
