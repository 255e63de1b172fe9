#pragma once

#include "frontends/import/dialect.hpp"
#include "frontends/import/fold.hpp"

namespace tilesim::frontends {

/// A graph under construction.
struct Workspace {
  graph::Graph& graph;
  std::optional<memory::DType> float_type;
  /// For an image with its channels first, the tensor with its channels last that it is a view of.
  std::map<graph::TensorId, graph::Tensor> channels_last;

  /// Keras's: for a node's output, the bool tensor that says which of its steps count.
  std::map<std::pair<int, int>, graph::Tensor> masks;

  memory::DType simulated(memory::DType dtype) const {
    return is_float(dtype) && !is_narrow(dtype) ? float_type.value_or(dtype) : dtype;
  }
};

/// Builds a source graph's nodes in two graphs. What is known when compiling goes into a scratch graph, in
/// the file's own types, and is folded only when something asks for its value. The rest goes into the model.
class Importer {
 public:
  Importer(const SourceGraph& source, const Dialect& dialect, const LoadOptions& options,
           compiler::Model& model);

  void run();

  const SourceGraph& source() const { return source_; }
  const LoadOptions& options() const { return options_; }
  compiler::Model& model() const { return model_; }
  bool is_training() const { return model_.training || !options_.loss.empty(); }

  /// What a name stands for, past any aliases.
  Port resolve(const std::string& name) const;
  bool is_used(Port port) const { return slots_[port.node].used.contains(port.output); }
  memory::TensorType type_of(Port port) const;
  graph::Tensor tensor(Port port, Workspace& workspace);
  bool is_known(Port port) const { return slots_[port.node].level != Level::Run; }
  /// Refuses a value that is not known when compiling, and unless `saturating` one that int32 did not hold.
  const memory::HostTensor& known(Port port, bool saturating = false);

 private:
  enum class Level {
    Folded,  ///< Only in the scratch graph.
    Both,    ///< Known, but the chip computes it: from weights, or it is large, or it is the result.
    Run,     ///< Only in the model.
    LeftOut,
  };

  /// What has become of one source node.
  struct Slot {
    Level level = Level::LeftOut;
    int cause = -1;  ///< At Level::Run, the node that makes it so.
    bool visited = false;
    bool is_result = false;
    std::size_t chosen = 0;  ///< Of a choice, the position of its input, once that is decided.
    std::vector<Port> aliases;
    std::set<int> used;
    graph::Tensors scratch;
    graph::Tensors built;
    std::optional<graph::TensorInfo> declared;  ///< Of a source, which joins a graph when first read.
    std::optional<Index> too_wide;
  };

  /// What the command line says about a source node.
  struct Given {
    std::string name;  ///< As the user spelt it.
    bool fed = false;
    const memory::HostTensor* value = nullptr;
  };

  // importer.cpp
  std::vector<std::string> wanted_names() const;
  std::optional<int> owner_of(const std::string& name) const;
  std::vector<int> needed_by(const std::vector<int>& roots) const;
  std::vector<int> decide_choices(const std::vector<int>& roots);
  void check_supported(const std::vector<int>& order);
  bool is_supported(int node) const;
  void import_nodes(const std::vector<int>& order);
  void import_node(int node);
  void import_op(int node);
  void fold_op(int node, const OpRule& rule);
  graph::Tensors build(int node, const OpRule& rule, Workspace& workspace);
  void name_tensor(graph::Tensor tensor, const std::string& name);
  void name_requested(const std::string& name);
  graph::Tensor folded_constant(Port port);
  graph::Tensor output_of(const graph::Tensors& results, Port port) const;

  // sources.cpp
  void read_parameters();
  void read_given();
  void declare_source(int node);
  Dims input_shape(int node);
  void read_stored(int node);
  void initialize_variable(int node);
  void set_constant_weights();
  graph::Tensor add_source(int node, Workspace& workspace);

  const SourceGraph& source_;
  const Dialect& dialect_;
  const LoadOptions& options_;
  compiler::Model& model_;
  graph::Graph scratch_graph_;
  Workspace scratch_{scratch_graph_};
  Workspace main_{model_.graph, model_.plan.dtype};
  Folder folder_{scratch_graph_, options_.evaluate};
  std::vector<Slot> slots_;
  std::map<int, Given> given_;
  std::map<std::string, Index> symbols_;  ///< The sizes of named dimensions.
  std::set<std::string> set_symbols_;     ///< Those that are given as parameters.
  std::vector<std::string> unset_weights_;
};

}  // namespace tilesim::frontends
