#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/plan_options.hpp"

namespace tilesim::graph {

class Graph;
class Op;
using OpPtr = std::shared_ptr<const Op>;
using TensorId = int;

/// Keeps every count of bits, bytes and cycles that derives from a tensor within 64 bits.
inline constexpr Index kMostElements = Index{1} << 44;

/// Where a tensor's value comes from.
enum class Role : std::uint8_t {
  Result,    ///< A node computes it.
  Input,     ///< The host sends it at every step.
  Weight,    ///< Stays on the device, and counts as parameters.
  State,     ///< Stays on the device, and does not: an optimiser's moments.
  Constant,  ///< Known when compiling.
};

/// A weight's value when none is fed or stored.
struct Initializer {
  enum class Kind { Constant, Uniform, Normal, TruncatedNormal, Orthogonal };
  Kind kind = Kind::Constant;
  double a = 0;  ///< The constant, the lower bound or the mean.
  double b = 0;  ///< The upper bound or the standard deviation.

  static Initializer constant(double value) { return {Kind::Constant, value}; }
  static Initializer glorot_uniform(Index fan_in, Index fan_out);
};

/// Deals a tensor's elements, in row-major order and with zeros after them, to `parts` in blocks. Copy c of a
/// program holds part c / stride % parts.
struct Division {
  Index block = 1;
  int parts = 1;
  int stride = 1;
};

/// How the chips share a tensor that the host reads or writes.
struct Divided {
  Dims whole;
  std::vector<Division> divisions;  ///< Each divides a part of the one before. None: every chip has it all.
};

struct TensorInfo {
  std::string name;
  TensorType type;
  Role role = Role::Result;
  int layer = -1;
  bool trainable = false;  ///< A weight that training updates, or an input with `requires_grad`.
  Initializer initializer;
  std::shared_ptr<const HostTensor>
      value;              ///< Of a constant, or of a weight that its file stores. Any dtype.
  Index index_limit = 0;  ///< Of an integer input: its consumers take ids from 0 to this, exclusive. 0: any.
  std::optional<Index> ignored_index;  ///< One outside that range that may be fed too, as for padding.
  Divided divided;                     ///< Of a source; `type` is then that of one chip's part.
  Index sets = 1;                      ///< Of a cache: each micro-batch has one of its own.
  bool offloaded = false;              ///< Of state: it lies in main memory under any placement.

  const Dims& whole_shape() const { return divided.divisions.empty() ? type.shape : divided.whole; }
  void divide(const std::vector<Division>& further, const Dims& part) {
    divided.whole = whole_shape();
    divided.divisions.insert(divided.divisions.end(), further.begin(), further.end());
    type.shape = part;
  }
};

/// Whether it is a weight with several axes, unlike a bias or a scale.
inline bool is_matrix_weight(const TensorInfo& info) {
  return info.role == Role::Weight &&
         std::ranges::count_if(info.whole_shape(), [](Index extent) { return extent > 1; }) > 1;
}

/// A handle on one of a graph's tensors. A default-made one stands for "none".
struct Tensor {
  Graph* graph = nullptr;
  TensorId id = -1;

  explicit operator bool() const { return graph != nullptr; }
  TensorInfo& info() const;
  const TensorType& type() const { return info().type; }
  const Dims& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  int rank() const { return shape().size(); }
  bool operator==(const Tensor&) const = default;
};

using Tensors = std::vector<Tensor>;

/// What the user sees as one row of the report.
struct Layer {
  std::string name;
  std::string op;
  std::string place;                             ///< "model.yaml:12", for messages.
  std::optional<Implementation> implementation;  ///< Overrides the plan's.
  int block =
      -1;  ///< Layers from one use of an innermost block share a number; recomputation cuts between them.
};

/// Whom a node works for. New nodes take the graph's current one.
struct Origin {
  int layer = -1;
  Phase phase = Phase::Forward;
  int stage = 0;
};

struct Node {
  OpPtr op;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Origin origin;
};

/// Ops on tensors of static shape. The nodes stand in the order in which they run.
///
/// Handles point at their graph, so they do not follow it when it is copied or moved; ids do.
class Graph {
 public:
  Tensor input(const std::string& name, const TensorType& type);
  Tensor weight(const std::string& name, const TensorType& type, const Initializer& initializer,
                bool trainable = true);
  Tensor state(const std::string& name, const TensorType& type, const Initializer& initializer = {});
  Tensor constant(HostTensor value);
  /// A constant of `dtype` that holds `value` rounded.
  Tensor constant(HostTensor value, DType dtype);
  Tensor scalar(double value, DType dtype);

  /// Adds a node. Refuses inputs that the op does not take.
  Tensors add(OpPtr op, const Tensors& inputs);

  /// Starts a layer: the nodes and weights added from now on belong to it.
  int begin_layer(Layer layer);
  Origin origin;

  /// Makes the tensor fetchable under this name. It may have several; a name given twice is refused.
  void name(Tensor tensor, const std::string& name);
  /// None if there is no such name.
  Tensor find(const std::string& name);
  /// Refuses an unknown name, with the nearest known one.
  Tensor get(const std::string& name);
  const std::map<std::string, TensorId>& names() const { return names_; }

  /// The tensor that stands for `id` now, after any rewrites.
  TensorId current(TensorId id) const;
  Tensor tensor(TensorId id) { return {this, current(id)}; }
  Tensors tensors(const std::vector<TensorId>& ids);
  TensorInfo& info(TensorId id) { return tensors_[id]; }
  const TensorInfo& info(TensorId id) const { return tensors_[id]; }
  int tensor_count() const { return static_cast<int>(tensors_.size()); }
  std::vector<TensorType> types(const std::vector<TensorId>& ids) const;

  std::vector<Node>& nodes() { return nodes_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  Layer& layer(int number) { return layers_[number]; }
  const std::vector<Layer>& layers() const { return layers_; }
  /// "model.yaml:12: layer 'conv1'", or nothing.
  std::string place_of(int layer) const;

  /// Offers each node in order to `replace`, with the graph's origin set to the node's. It either adds other
  /// nodes and returns what stands for the outputs from now on, or returns nothing to keep the node. During
  /// the pass, nodes() holds only what has been kept or added so far.
  void rewrite(const std::function<std::optional<Tensors>(const Node&)>& replace);

  /// Drops the nodes that neither `roots` nor a node with side effects needs.
  void prune(const std::vector<TensorId>& roots);

 private:
  Tensor declare(TensorInfo info);

  std::deque<TensorInfo> tensors_;  // A deque, so that references to shapes outlive the next node.
  std::vector<TensorId> successor_;
  std::vector<Node> nodes_;
  std::vector<Layer> layers_;
  std::map<std::string, TensorId> names_;
};

inline TensorInfo& Tensor::info() const { return graph->info(id); }

std::vector<TensorId> ids_of(const Tensors& tensors);

}  // namespace tilesim::graph
