#include <cmath>

#include "frontends/huggingface/transformer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/product/product.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::frontends {
namespace {

Dims height_and_width(const Config& config, const std::string& key) {
  const Field value = config.at(key);
  if (!value.is_list()) return Dims::filled(2, config.size(key));
  if (value.items.size() != 2 || value.items[0].integer() < 1 || value.items[1].integer() < 1)
    value.reject("must be one positive size, or a height and a width");
  return {value.items[0].integer(), value.items[1].integer()};
}

Tensor embed_patches(Modules& modules, Index batch) {
  const Config& config = modules.config();
  const Index width = config.size("hidden_size");
  const Dims patch = height_and_width(config, "patch_size");
  const Index channels = config.size("num_channels");
  const Tensor image = modules.graph().input(
      "pixel_values",
      {modules.setting().dtype, Dims{batch, channels}.joined(height_and_width(config, "image_size"))});
  const std::string name = modules.name("patches");
  const Tensor patches = modules.row(name, "conv2d", [&] {
    const Tensor kernel = modules.weight(name + ".weight", Dims{width, channels}.joined(patch));
    const Tensor y = conv2d(transpose(image, {0, 2, 3, 1}), transpose(kernel, {2, 3, 1, 0}),
                            {Slide{patch[0], patch[0]}, Slide{patch[1], patch[1]}});
    return reshape(y + modules.weight(name + ".bias", {width}, Initializer::constant(0)), {batch, -1, width});
  });
  return modules.row(modules.name("embeddings"), "add", [&] {
    const Tensor first =
        broadcast_to(modules.weight(modules.name("class_token"), {1, 1, width}), {batch, 1, width});
    const Tensor x = concat({first, patches}, 1);
    return modules.dropped("embedding_dropout",
                           x + modules.weight(modules.name("positions"), x.shape().with(0, 1)));
  });
}

/// Every token is of type 0.
Tensor with_positions(Modules& modules, Tensor x, const Position& position) {
  const Config& config = modules.config();
  const auto table = [&](const std::string& role, const std::string& rows) {
    return modules.weight(modules.name(role) + ".weight", {config.size(rows), x.shape().back()});
  };
  if (modules.has("token_types")) x = x + slice(table("token_types", "type_vocab_size"), 0, 0, 1);
  const Tensor all = table("positions", "max_position_embeddings");
  return x + (position.moving ? gather(all, position.moving) : slice(all, 0, position.earlier, x.shape()[1]));
}

}  // namespace

Embedded add_embeddings(Modules& modules, const StepShape& step) {
  if (modules.has("patches")) return {embed_patches(modules, step.batch)};
  const Config& config = modules.config();
  const Tensor ids = modules.graph().input("input_ids", {DType::Int32, {step.batch, step.tokens}});
  Embedded embedded{.position = {step.context - step.tokens}};
  if (step.stepwise_prompt > 0)
    embedded.position.moving = modules.graph().input(kPositionInput, {DType::Int32, {1}});
  const Index width = config.size("hidden_size");
  Tensor x = modules.row(modules.name("words"), "embedding", [&] {
    embedded.table = modules.weight(modules.name("words") + ".weight", {config.size("vocab_size"), width});
    const Tensor rows = embedding(embedded.table, ids);
    if (!config.flag("scales_embeddings")) return rows;
    return map("multiply", {rows}, Expr::operand(0) * std::sqrt(static_cast<double>(width)));
  });
  if (modules.has("positions"))
    x = modules.row(modules.name("positions"), "add",
                    [&] { return with_positions(modules, x, embedded.position); });
  embedded.x = modules.dropped("embedding_dropout", modules.norm_row("embedding_norm", x));
  return embedded;
}

}  // namespace tilesim::frontends
