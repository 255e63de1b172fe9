#include <cmath>

#include "frontends/huggingface/rope.hpp"
#include "frontends/huggingface/transformer.hpp"
#include "kernels/attention/cache.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::frontends {
namespace {

bool is_sliding(const Config& config, Index layer) {
  const Field types = config.at("layer_types");
  if (types.is_null()) return config.flag("slides", layer);
  if (std::ssize(types.list()) <= layer) types.reject("needs an entry for each layer");
  const std::string& type = types.items[layer].word();
  if (type != "full_attention" && type != "sliding_attention")
    types.reject(fmt::format("'{}' is neither full_attention nor sliding_attention", type));
  return type == "sliding_attention";
}

/// The query, the key and the value, as [batch, positions, heads, depth].
Tensors project_to_heads(Modules& modules, Tensor x) {
  const Config& config = modules.config();
  const Index heads = config.size("num_attention_heads");
  const Index key_heads = config.has("num_key_value_heads") ? config.size("num_key_value_heads") : heads;
  if (heads % key_heads != 0)
    refuse("num_key_value_heads: {} does not divide the {} heads", key_heads, heads);
  const Index width = x.shape().back();
  if (!config.has("head_dim") && width % heads != 0)
    refuse("{} heads do not divide the width of {}", heads, width);
  const Index depth = config.has("head_dim") ? config.size("head_dim") : width / heads;
  const bool bias = config.flag("query_bias");
  Tensor joint;
  if (modules.has("query_key_value"))
    joint = modules.linear(modules.name("query_key_value"), x, (heads + 2 * key_heads) * depth, bias);
  Tensors projected;
  Index first = 0;
  for (const std::string role : {"query", "key", "value"}) {
    const Index features = (projected.empty() ? heads : key_heads) * depth;
    const Tensor flat =
        joint ? slice(joint, -1, first, features) : modules.linear(modules.name(role), x, features, bias);
    const Tensor y = reshape(flat, {x.shape()[0], x.shape()[1], -1, depth});
    projected.push_back(modules.has(role + "_norm") ? modules.norm(modules.name(role + "_norm"), y) : y);
    first += features;
  }
  return projected;
}

Rotation rotation_for(const Rope& rope, Index depth, const StepShape& step) {
  Rotation rotation = rope.rotation(depth, step.context);
  if (step.stepwise_prompt > 0 &&
      rope.rotation(depth, step.stepwise_prompt).frequencies != rotation.frequencies) {
    refuse(
        "the rotary positions change at original_max_position_embeddings, which would make the cache stale; "
        "end before that length, or give a longer prompt");
  }
  return rotation;
}

double scale_of_scores(const Config& config, Index depth, Index layer) {
  const double scale =
      1 / std::sqrt(config.positive("query_pre_attn_scalar").value_or(static_cast<double>(depth)));
  return (config.flag("unscaled_scores") ? 1 : scale) /
         (config.flag("scale_attn_by_inverse_layer_idx") ? static_cast<double>(layer + 1) : 1);
}

Tensor attend(Modules& modules, Tensor x, Index layer, const StepShape& step, const PlanOptions& plan,
              const Position& position) {
  const Config& config = modules.config();
  Tensors heads = project_to_heads(modules, x);
  const Index depth = heads[0].shape().back();
  const bool sliding = is_sliding(config, layer);
  if (config.has("rope_theta")) {
    std::ranges::copy(
        rotary({heads[0], heads[1]}, rotation_for(Rope(config, sliding), depth, step), position),
        heads.begin());
  }
  Tensor key = transpose(heads[1], {0, 2, 1, 3});
  Tensor value = transpose(heads[2], {0, 2, 1, 3});
  AttentionOptions options{.scale = scale_of_scores(config, depth, layer),
                           .soft_cap = config.positive("attn_logit_softcapping").value_or(0),
                           .dropout = modules.dropout_rate("attention_dropout")};
  std::optional<Index> window;
  if (sliding && config.flag("use_sliding_window") && config.has("sliding_window"))
    window = config.size("sliding_window");
  if (config.flag("causal")) options.band = Band::causal(0, window);
  if (step.has_cache) {
    const KeyValueCache cache(modules.name("attention"), plan, position, window);
    key = cache.through("key", key);
    value = cache.through("value", value);
    cache.mask(options);
  }
  const Tensor attended =
      reshape(dot_product_attention(heads[0], key, value, options), x.shape().with(2, -1));
  return modules.dropped("residual_dropout", modules.linear(modules.name("output"), attended,
                                                            x.shape().back(), config.flag("output_bias")));
}

}  // namespace

Tensor add_attention(Modules& modules, Tensor x, Index layer, const StepShape& step, const PlanOptions& plan,
                     const Position& position) {
  const std::string name = modules.name("attention");
  const Tensor normed = modules.norm_row("before_attention", x);
  const Tensor attended =
      modules.row(name, "attention", [&] { return attend(modules, normed, layer, step, plan, position); });
  const Tensor branch = modules.norm_row("after_attention", attended);
  return modules.norm_row("after_attention_sum",
                          modules.row(name + ".add", "add", [&] { return branch + x; }));
}

}  // namespace tilesim::frontends
