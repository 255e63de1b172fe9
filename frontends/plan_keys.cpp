#include "frontends/plan_keys.hpp"

#include <fmt/format.h>

#include "base/words.hpp"
#include "memory/dtype_key.hpp"

namespace tilesim::frontends {
namespace {

constexpr int kMostStages = 1024;

std::vector<std::string> implementation_words() { return {"optimized", "generic", "fused"}; }

std::vector<Field> entries_of(const Field* section) {
  return section != nullptr ? section->entries() : std::vector<Field>{};
}

Key stage_starts_key(std::vector<std::string>& layers) {
  const auto read = [&layers](const Field& value) {
    layers.clear();
    for (const Field& item : value.is_text() ? std::vector{value} : value.list())
      layers.push_back(item.word());
  };
  return {"stage_starts", "the first layer of each stage but the first; []: automatic", read,
          [&layers] { return "[" + join(layers) + "]"; }};
}

Key stage_chips_key(std::vector<int>& chips) {
  const auto read = [&chips](const Field& value) {
    chips.clear();
    for (const Field& item : value.is_text() ? std::vector{value} : value.list()) {
      const Index chip = item.integer();
      if (chip < 0 || chip >= kMostStages)
        item.reject(fmt::format("must lie between 0 and {}", kMostStages - 1));
      chips.push_back(static_cast<int>(chip));
    }
  };
  return {"stage_chips", "each stage's chip, as in [0, 1, 2, 3, 0]; []: its own", read,
          [&chips] { return fmt::format("[{}]", fmt::join(chips, ", ")); }};
}

Key recompute_key(graph::PlanOptions& plan) {
  const auto read = [&plan](const Field& value) {
    plan.keep_products = value.is_text() && value.word() == "products";
    try {
      plan.recompute = plan.keep_products || value.flag();
    } catch (const InputError&) {
      value.reject("must be true, false or products");
    }
  };
  return {"recompute",
          "recompute activations in the backward pass; products: but keep the products with weights", read,
          [&plan]() -> std::string {
            return plan.keep_products ? "products" : plan.recompute ? "true" : "false";
          }};
}

}  // namespace

// clang-format off
KeyTable plan_keys(graph::PlanOptions& plan) {
  using enum memory::DType;
  KeyTable keys;
  keys.choice("implementation", &plan.implementation, implementation_words(), "optimized; generic: built from primitive ops; or fused: those, then fused");
  keys.choice("attention", &plan.attention, {"auto", "flash", "materialised"}, "flash: in blocks, with a running softmax; materialised: the scores are a tensor; auto: by the shapes");
  keys.add(memory::dtype_key("dtype", &plan.dtype, {Float32, Float16, BFloat16, Int8}, "replaces the type of every float tensor; int8 quantises them, with ranges from the fed data"));
  keys.add(memory::dtype_key("weight_dtype", &plan.weight_dtype, {Int8, Int4, Float8}, "store weights in this type, with a scale for each output channel"));
  keys.add(memory::dtype_key("cache_dtype", &plan.cache_dtype, {Float32, Float16, BFloat16, Int8, Int4, Float8}, "of cached keys and values"));
  keys.number("temporary_memory", &plan.temporary_memory, Unit::None, {0, 1}, "the share of a TCM that one op's temporaries may take");
  keys.add(memory::dtype_key("partials", &plan.partials, {Float32, Float16, BFloat16}, "the type that matrix products accumulate in"));
  keys.choice("placement", &plan.placement, {"tcm", "main", "auto"}, "tcm, main or auto; the default is the architecture's");
  keys.number("replicas", &plan.replicas, Unit::None, {1, graph::kMostPlannedChips}, "data-parallel copies");
  keys.choice("collectives", &plan.collectives, {"auto", "ring", "per_axis", "direct"}, "their algorithm: auto, ring, per_axis or direct");
  keys.number("bucket_size", &plan.bucket_size, Unit::Size, {1, 0x1p40}, "of the gradients that replicas reduce together");
  keys.flag("shard_optimizer", &plan.shard_optimizer, "each replica keeps the optimiser's state for its share of the weights");
  keys.flag("shard_weights", &plan.shard_weights, "divide weights, gradients and the optimiser's state over the replicas");
  keys.flag("offload_optimizer", &plan.offload_optimizer, "keep the optimiser's state in main memory");
  keys.number("tensor_parallel", &plan.tensor_parallel, Unit::None, {1, graph::kMostPlannedChips}, "chips over which a replica's weights are divided");
  keys.number("context_parallel", &plan.context_parallel, Unit::None, {1, graph::kMostPlannedChips}, "chips over which a replica's positions are divided");
  keys.number("expert_parallel", &plan.expert_parallel, Unit::None, {1, graph::kMostPlannedChips}, "chips over which a replica's experts are divided");
  keys.flag("overlap_collectives", &plan.overlap_collectives, "collectives run beside the tiles' work, on a chip with a link engine");
  keys.number("stages", &plan.stages, Unit::None, {1, kMostStages}, "pipeline stages");
  keys.add(stage_starts_key(plan.stage_starts));
  keys.add(stage_chips_key(plan.stage_chips));
  keys.number("micro_batches", &plan.micro_batches, Unit::None, {1, 65536}, "batches whose gradients are averaged in one step");
  keys.add(recompute_key(plan));
  return keys;
}

KeyTable training_keys(compiler::Training& training) {
  using enum memory::DType;
  KeyTable keys;
  keys.text("loss", &training.loss, "the scalar to minimise");
  keys.choice("optimizer", &training.optimizer, {"sgd", "momentum", "adam"}, "sgd, momentum or adam");
  keys.number("learning_rate", &training.learning_rate, Unit::None, {0, 1e6}, "the size of an update");
  keys.number("momentum", &training.momentum, Unit::None, {0, 1}, "the decay of momentum's velocity");
  keys.number("beta_1", &training.beta_1, Unit::None, {0, 0.999999999}, "the decay of Adam's first moment");
  keys.number("beta_2", &training.beta_2, Unit::None, {0, 0.999999999}, "the decay of Adam's second moment");
  keys.number("epsilon", &training.epsilon, Unit::None, {0, 1}, "keeps Adam from dividing by zero");
  keys.add(memory::dtype_key("state_dtype", &training.state_dtype, {Float32, Float16, BFloat16}, "of the optimiser's state"));
  keys.number("loss_scale", &training.loss_scale, Unit::None, {1e-9, 1e9}, "multiplies the loss for the backward pass");
  return keys;
}
// clang-format on

graph::PlanOptions read_plan(const Settings& settings, const Field* section) {
  graph::PlanOptions plan;
  plan_keys(plan).read({entries_of(section), settings_of(settings, "plan")});
  plan.quantised = plan.dtype == memory::DType::Int8;
  if (plan.quantised) plan.dtype.reset();
  return plan;
}

std::optional<compiler::Training> read_training(const Settings& settings, const std::string& loss,
                                                const Field* section) {
  const std::vector<Field> written = entries_of(section);
  const std::vector<Field> set = settings_of(settings, "training");
  if (written.empty() && set.empty()) return std::nullopt;
  compiler::Training training;
  training_keys(training).read({written, set});
  if (!loss.empty()) training.loss = loss;
  if (training.loss.empty()) {
    refuse("{}: training needs a loss; name it with training.loss or --loss",
           written.empty() ? set.front().place : section->place);
  }
  return training;
}

graph::Implementation read_implementation(const Field& value) {
  return static_cast<graph::Implementation>(KeyTable::choose_word(value, implementation_words()));
}

}  // namespace tilesim::frontends
