#include "frontends/huggingface/transformer.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::frontends {
namespace {

/// As in transformers, a position with this label has no loss.
constexpr Index kIgnoredLabel = -100;

Tensor first_position(Tensor x) { return squeeze(slice(x, 1, 0, 1), 1); }

Tensor word_logits(Modules& modules, Tensor x, Tensor table) {
  const Config& config = modules.config();
  if (modules.has("head_transform")) {
    const std::string name = modules.name("head_transform");
    x = modules.row(name, "dense", [&] {
      return modules.activated("hidden_act", modules.linear(name, x, x.shape().back(), true));
    });
    x = modules.norm_row("head_norm", x);
  }
  const std::string name = modules.name("head");
  return modules.row(name, "dense", [&] {
    const Index words = table.shape()[0];
    const bool tied = config.flag("tie_word_embeddings");
    Tensor y = tied ? tied_product(x, table) : modules.linear(name, x, words, false);
    if (modules.has("head_bias")) {
      const bool has_own = !tied && !modules.lacks(name + ".bias");
      y = y + modules.weight(has_own ? name + ".bias" : modules.name("head_bias"), {words},
                             Initializer::constant(0));
    }
    const std::optional<double> cap = config.positive("final_logit_softcapping");
    return cap ? map("soft_cap", {y}, call(Fn::Tanh, Expr::operand(0) * (1 / *cap)) * *cap) : y;
  });
}

Tensor pooled(Modules& modules, Tensor x) {
  const Config& config = modules.config();
  const Index features =
      config.has("pooler_output_size") ? config.size("pooler_output_size") : x.shape().back();
  const std::string name = modules.name("pooler");
  return modules.row(name, "dense", [&] {
    return modules.activated("pooler_act", modules.linear(name, first_position(x), features, true));
  });
}

Tensor class_logits(Modules& modules, Tensor x) {
  const Config& config = modules.config();
  const Field* labels = config.common("id2label");
  const Index classes = labels != nullptr ? std::ssize(labels->entries()) : config.size("num_labels");
  if (classes == 0) labels->reject("names no class");
  const std::string name = modules.name("classifier");
  return modules.row(name, "dense", [&] {
    const Tensor kept =
        modules.dropped(config.has("classifier_dropout") ? "classifier_dropout" : "head_dropout", x);
    return modules.linear(name, kept, classes, true);
  });
}

/// The mean over the labels that count. A decoder's labels are its inputs, so each position learns the next
/// one's.
void add_loss(Modules& modules, Tensor logits) {
  if (logits.shape().back() == 1)
    refuse("model.train: a head of one class is a regression, which has no loss here");
  const Tensor given =
      modules.graph().input("labels", {DType::Int32, logits.shape().erased(logits.rank() - 1)});
  given.info().ignored_index = kIgnoredLabel;
  modules.row("loss", "softmax_cross_entropy", [&] {
    Tensor labels = given;
    if (modules.config().flag("causal")) {
      if (given.shape()[1] < 2) refuse("a decoder trains on at least 2 tokens");
      labels = pad(slice(given, 1, 1, given.shape()[1] - 1), {0, 0}, {0, 1}, kIgnoredLabel);
    }
    const Dims axes = Dims::iota(labels.rank());
    const Tensor rows = cast(softmax_cross_entropy_rows(logits, labels), DType::Float32);
    const Tensor counts =
        map("counts", {labels}, MapResults{{call(Fn::GreaterEqual, Expr::operand(0), 0)}})[0];
    const Tensor sum = reduce(Reduction::Sum, rows, axes);
    return map("mean", {sum, reduce(Reduction::Sum, counts, axes)},
               Expr::operand(0) / call(Fn::Max, Expr::operand(1), 1));
  });
}

}  // namespace

std::vector<std::string> add_head(Modules& modules, Tensor x, Tensor table, const StepShape& step,
                                  const std::vector<std::string>& fetches) {
  Graph& graph = modules.graph();
  const Field& head = modules.config().head();
  const std::vector<std::string> parts = head.words();
  const auto has = [&](const char* part) { return std::ranges::count(parts, part) > 0; };
  const auto is_fetched = [&](const char* name) { return std::ranges::count(fetches, name) > 0; };
  const bool last_only = has("words") && step.has_cache && !is_fetched("logits");
  const auto last_position = [&](Tensor all) {
    return last_only ? slice(all, 1, all.shape()[1] - 1, 1) : all;
  };
  const bool needs_all_states = !last_only || is_fetched("last_hidden_state");
  x = modules.norm_row("final_norm", needs_all_states ? x : last_position(x));
  if (needs_all_states) graph.name(x, "last_hidden_state");

  std::vector<std::string> outputs;
  Tensor summary;
  if (has("pooler") && (has("sequence_classes") || !modules.lacks(modules.name("pooler") + ".weight"))) {
    summary = pooled(modules, x);
    graph.name(summary, "pooler_output");
    outputs.emplace_back("pooler_output");
  }
  modules.enter_head();
  Tensor logits;
  if (has("words")) logits = word_logits(modules, last_position(x), table);
  if (has("sequence_classes")) logits = class_logits(modules, summary ? summary : first_position(x));
  if (has("token_classes")) logits = class_logits(modules, x);
  if (!logits) {
    if (step.train)
      refuse("model.train: the file's `architectures` names a model without a head, which has no loss");
    outputs.insert(outputs.begin(), "last_hidden_state");
    return outputs;
  }
  graph.name(logits, "logits");
  if (step.train) add_loss(modules, logits);
  return {step.train && step.training ? "loss" : "logits"};
}

}  // namespace tilesim::frontends
