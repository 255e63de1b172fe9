#pragma once

#include <set>

#include "frontends/import/dialect.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::frontends {

using graph::DType;
using graph::Tensor;
using graph::Tensors;
using kernels::Expr;
using kernels::Fn;
using kernels::map;

class Importer;
struct Workspace;

/// What an OpRule sees of its node. An input or attribute that the rule never reads is refused afterwards, so
/// none is ever ignored.
class NodeCall {
 public:
  NodeCall(Importer& importer, int node, Workspace& workspace);

  const SourceNode& node() const { return node_; }
  graph::Graph& graph() const;
  const graph::PlanOptions& plan() const;
  Index version() const;
  bool is_training() const;
  bool uses_output(int output) const;
  void note(const std::string& text) const;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int position) const;
  Tensor input(int position);
  /// None if it is left out.
  Tensor optional_input(int position);
  /// All but the first `first` and the last `spare`; at least one.
  Tensors inputs(int first = 0, int spare = 0);
  /// A moving statistic: if it is a weight, training leaves it alone.
  Tensor statistic(int position);
  Dims input_shape(int position);
  DType input_dtype(int position);
  /// For an input that has no bearing on the results.
  void skip_input(int position) { read_inputs_.insert(position); }

  // The values of inputs, which must be known when compiling.
  bool is_known(int position);
  std::vector<double> known_numbers(int position);
  double known_number(int position);
  std::vector<Index> known_list(int position);
  Dims known_dims(int position) { return Dims(known_list(position)); }
  Index known_integer(int position);
  /// The ends of slices, which may be beyond int32.
  std::vector<Index> known_bounds(int position);

  // Attributes. One without a fallback is required.
  bool has(const std::string& key) const { return node_.attributes.contains(key); }
  const Attribute& attribute(const std::string& key);
  Index integer(const std::string& key, std::optional<Index> fallback = {});
  bool flag(const std::string& key, bool fallback = false);
  double number(const std::string& key, std::optional<double> fallback = {});
  std::string text(const std::string& key, const std::optional<std::string>& fallback = {});
  /// An empty list gives the fallback too.
  Dims dims(const std::string& key, const std::optional<Dims>& fallback = {});
  /// The position of its text among `choices`, of which the first is the default.
  int choice(const std::string& key, const std::vector<std::string>& choices);
  graph::Argument argument(const std::string& key);
  /// For attributes that have no bearing on the results; `keys` has spaces between them.
  void skip(std::string_view keys);
  /// Refuses the attribute's value as not implemented.
  [[noreturn]] void reject(const std::string& key);

  /// Refuses, as something that is not implemented.
  [[noreturn]] static void unsupported(const std::string& reason) { throw Unsupported(reason); }

  /// The type that stands for this one of the file.
  DType simulated(DType dtype) const;
  Tensor constant(const std::vector<double>& values, const Dims& shape, DType dtype) const;
  /// Refuses a value that int32 does not hold.
  Tensor integers(const std::vector<Index>& values, const Dims& shape) const;

  // [batch, channels, ...] and [batch, ..., channels]. One undoes the other without a trace in the graph.
  Tensor channels_last(Tensor x);
  Tensor channels_first(Tensor x);
  bool lies_channels_last(Tensor x) const;

  /// Which steps of an input count, or none.
  Tensor mask_of(int position);
  void set_mask(int output, Tensor mask);

  /// Its weights are named after the node's owner, if it has one.
  Tensors build_layer(const std::string& kind, const Tensors& inputs,
                      std::map<std::string, graph::Argument> arguments, DType dtype = DType::Float32);

  void refuse_unread(const std::set<std::string>& inert_attributes);

 private:
  Port port(int position);

  Importer& importer_;
  int position_;
  const SourceNode& node_;
  Workspace& workspace_;
  std::set<int> read_inputs_;
  std::set<std::string> read_attributes_;
};

}  // namespace tilesim::frontends
