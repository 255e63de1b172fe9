#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace tilesim::tiles {
struct Target;
}

namespace tilesim::graph {

/// A layer's argument as the user wrote it: nothing, a word or number, or a list.
struct Argument {
  enum class Kind { Null, Text, List };
  Kind kind = Kind::Null;
  std::string text;
  std::vector<Argument> items;
  std::string place;  ///< "model.yaml:12".

  static Argument of(std::string text) { return {Kind::Text, std::move(text)}; }
  static Argument of(std::vector<Argument> items) { return {Kind::List, {}, std::move(items)}; }
};

struct Parameter {
  std::string name;
  /// The default, as a user would write it. Empty: required. "none": optional, with no value.
  std::string fallback;
  std::string help;
};

class LayerCall;

/// An op of the model file: it turns arguments into weights and graph nodes.
struct LayerKind {
  std::string name;
  std::vector<std::string> aliases;  ///< Such as the Keras class. All names match in any letter case.
  std::string summary;
  int least_inputs = 1;
  int most_inputs = 1;
  std::vector<Parameter> parameters;
  /// The first result takes the layer's name, and the others NAME:1, NAME:2.
  std::function<Tensors(const LayerCall&)> build;
};

/// What a front end knows about one layer.
struct LayerSetting {
  std::string name;
  Tensors inputs;
  std::map<std::string, Argument> arguments;
  DType dtype = DType::Float32;  ///< Of float tensors that name none.
  bool training = false;         ///< Whether the model trains.
  const PlanOptions* plan = nullptr;
  const tiles::Target* target = nullptr;
};

/// One use of a LayerKind. The getters apply defaults, and refuse a value of the wrong form, naming its key.
class LayerCall : public LayerSetting {
 public:
  LayerCall(Graph& graph, const LayerKind& kind, LayerSetting setting);

  Graph& graph() const { return graph_; }
  Tensor input(int position = 0) const { return inputs.at(position); }

  /// Whether the key has a value, given or by default.
  bool has(const std::string& key) const;
  const Argument& argument(const std::string& key) const;
  std::string text(const std::string& key) const;
  bool flag(const std::string& key) const;
  double number(const std::string& key) const;
  Index integer(const std::string& key) const;
  Index positive(const std::string& key) const;
  /// A list of integers, or one.
  Dims integers(const std::string& key) const;
  /// Two positive integers; one stands for both.
  Dims pair(const std::string& key) const;
  /// A list of lists of integers.
  std::vector<std::vector<Index>> table(const std::string& key) const;
  int choice(const std::string& key, const std::vector<std::string>& choices) const;
  /// Refuses the key's value for a reason of the layer's own.
  [[noreturn]] void reject(const std::string& key, const std::string& reason) const;

  /// Adds the weight LAYER/`role`.
  Tensor weight(const std::string& role, const TensorType& type, const Initializer& initializer,
                bool trainable = true) const;

 private:
  Graph& graph_;
  const LayerKind& kind_;
};

/// An op family defines one of these at namespace scope for each of its layers.
struct RegisterLayer {
  explicit RegisterLayer(LayerKind kind);
};

/// By name.
std::vector<const LayerKind*> layer_kinds();
/// Null if there is none.
const LayerKind* find_layer_kind(std::string_view name);

/// Checks the inputs and keys, builds the layer into the graph's current layer, and names its results.
Tensors build_layer(Graph& graph, const LayerKind& kind, LayerSetting setting);

}  // namespace tilesim::graph
