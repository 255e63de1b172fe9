#include "frontends/huggingface/transformer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/experts/experts.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::frontends {
namespace {

bool has_experts(const Config& config, Index layer) {
  const Field dense = config.at("mlp_only_layers");
  return config.flag("sparse", layer) &&
         std::ranges::none_of(dense.list(), [&](const Field& number) { return number.integer() == layer; });
}

Tensor through_experts(Modules& modules, Tensor x) {
  const Config& config = modules.config();
  const Index experts = config.size("num_local_experts");
  const Index width = x.shape().back();
  const Index hidden = config.size("moe_intermediate_size");
  const Field function = config.at("hidden_act");
  if (function.word() != "silu" && function.word() != "swish" && function.word() != "relu" &&
      function.word() != "gelu")
    function.reject("experts take silu, swish, relu or gelu");
  const auto kernels = [&](const std::string& role, Index from, Index to) {
    return transpose(modules.stacked_weight(modules.name(role) + ".weight", experts, {to, from}), {0, 2, 1});
  };
  const Tensor logits = modules.linear(modules.name("router"), x, experts, false);
  return top_k_experts(x, logits,
                       {kernels("expert_gate", width, hidden), kernels("expert_up", width, hidden),
                        kernels("expert_down", hidden, width)},
                       {config.size("num_experts_per_tok"), config.flag("norm_topk_prob"), function.word()});
}

Tensor through_dense_layers(Modules& modules, Tensor x) {
  const Config& config = modules.config();
  const Index width = x.shape().back();
  const Index hidden = config.has("intermediate_size") ? config.size("intermediate_size") : 4 * width;
  const auto dense = [&](const std::string& role, Tensor input, Index features, bool activates = false) {
    return modules.row(modules.name(role), "dense", [&] {
      const Tensor y = modules.linear(modules.name(role), input, features, config.flag("mlp_bias"));
      return activates ? modules.activated("hidden_act", y) : y;
    });
  };
  const auto gated = [&](const std::function<Tensor()>& product) {
    return modules.row(modules.name("mlp") + ".gated", "multiply", product);
  };
  Tensor inner;
  if (modules.has("gate_up")) {
    const Tensor both = dense("gate_up", x, 2 * hidden);
    inner = gated([&] {
      const Tensor gate = modules.activated("hidden_act", slice(both, -1, 0, hidden));
      return gate * slice(both, -1, hidden, hidden);
    });
  } else if (modules.has("gate")) {
    const Tensor gate = dense("gate", x, hidden, true);
    const Tensor up = dense("up", x, hidden);
    inner = gated([&] { return gate * up; });
  } else {
    inner = dense("up", x, hidden, true);
  }
  return modules.dropped("residual_dropout", dense("down", inner, width));
}

}  // namespace

Tensor add_feed_forward(Modules& modules, Tensor x, Index layer) {
  const std::string name = modules.name("mlp");
  const Tensor normed = modules.norm_row("before_mlp", x);
  const Tensor result =
      has_experts(modules.config(), layer)
          ? modules.row(name, "top_k_experts", [&] { return through_experts(modules, normed); })
          : through_dense_layers(modules, normed);
  const Tensor branch = modules.norm_row("after_mlp", result);
  return modules.norm_row("after_mlp_sum", modules.row(name + ".add", "add", [&] { return branch + x; }));
}

}  // namespace tilesim::frontends
