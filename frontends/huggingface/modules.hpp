#pragma once

#include "frontends/huggingface/config.hpp"
#include "frontends/huggingface/safetensors.hpp"
#include "graph/graph.hpp"

namespace tilesim::frontends {

/// Adds a model's small modules to a graph, with weights that have the checkpoint's names and shapes.
class Modules {
 public:
  struct Setting {
    const Checkpoint* checkpoint = nullptr;  ///< Null if there is none.
    bool reads_values = false;
    bool training = false;
    DType dtype = DType::Float32;
    std::string base;  ///< How the names within the base model start, as in "model.".
  };
  Modules(Graph& graph, const Config& config, Setting setting);

  Graph& graph() const { return graph_; }
  const Config& config() const { return config_; }
  const Setting& setting() const { return setting_; }

  /// From now on, roles are those of that transformer layer or, with -1, of the base model. A head's are
  /// outside both.
  void enter_layer(Index layer);
  void enter_head() { scope_.clear(); }
  bool has(const std::string& role) const { return !config_.module(role).empty(); }
  std::string name(const std::string& role) const { return scope_ + config_.module(role); }
  /// Whether a checkpoint has been given that lacks this tensor.
  bool lacks(const std::string& tensor) const;

  /// Builds one row of the report, and names its result.
  Tensor row(const std::string& name, const std::string& op, const std::function<Tensor()>& build);

  Tensor weight(const std::string& name, const Dims& shape, const Initializer& initializer = kUsualWeights);
  /// One weight for `count` tensors, whose names have their number in place of the '*'.
  Tensor stacked_weight(const std::string& name, Index count, const Dims& shape);

  Tensor linear(const std::string& name, Tensor x, Index features, bool bias);
  /// Over the last axis.
  Tensor norm(const std::string& name, Tensor x);
  /// As a row of its own; x itself if the family has no such norm.
  Tensor norm_row(const std::string& role, Tensor x);
  /// These take the key of the configuration that holds the function's name, or the rate.
  Tensor activated(const std::string& key, Tensor x) const;
  Tensor dropped(const std::string& key, Tensor x) const;
  double dropout_rate(const std::string& key) const;

 private:
  static constexpr Initializer kUsualWeights{Initializer::Kind::Normal, 0, 0.02};

  const MappedTensor& stored(const std::string& name, const Dims& shape) const;

  Graph& graph_;
  const Config& config_;
  Setting setting_;
  std::string scope_;
  int block_ = -1;
};

}  // namespace tilesim::frontends
