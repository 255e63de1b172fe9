// tilesim as a library: import or build a graph, declare its computations, and call them on a simulated chip;
// or call a command.
//
// Graph, Op, Computation and Report are handles: copies share what they refer to, and keep it alive. Bad
// input and misuse throw std::runtime_error with a message that names the cause. Only one thread may use the
// library at a time.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "commands.hpp"

namespace tilesim {

namespace sim {
struct GraphState;
struct TransformerState;
struct Handles;
}  // namespace sim

namespace traces {
struct Report;
}

using Shape = std::vector<std::int64_t>;

enum class Type { Float32, Float16, BFloat16, Int32, Bool };

/// A tensor on the host, in row-major order. A double holds an element of every Type exactly.
struct Array {
  Shape shape;
  std::vector<double> values;
  /// Of a result or a file, where narrow integers count as Int32. An argument takes its parameter's type.
  Type type = Type::Float32;
};

/// Reads a .npy or an IDX file, with its values as they are stored.
Array read_array(const std::string& path);

/// From and to the bytes of a .npy file, converted as --feed and --fetch do.
Array from_npy(std::string_view content);
std::string to_npy(const Array& array);

class Graph;

/// A tensor of a graph, or something to do: the variables' initialiser, or an optimiser's updates.
class Op {
 public:
  const std::string& name() const { return name_; }
  Graph graph() const;
  Shape shape() const;
  /// Gives a placeholder's open dimensions their sizes.
  void fix_shape(const Shape& shape) const;

 private:
  friend struct sim::Handles;
  Op() = default;

  std::shared_ptr<sim::GraphState> graph_;
  std::string name_;
  double learning_rate_ = 0;  ///< Not 0: the updates that minimise the tensor `name_`.
};

using Attributes =
    std::map<std::string, std::variant<bool, int, double, std::string, std::vector<std::int64_t>, Type>>;

/// A graph of TensorFlow's ops, to which more can be added.
class Graph {
 public:
  Graph();

  Op placeholder(const std::string& name, const Shape& shape, Type type = Type::Float32);
  Op constant(const Array& value, Type type = Type::Float32);
  Op variable(const std::string& name, const Array& initial_value, Type type = Type::Float32);
  /// Any supported op, with TensorFlow's inputs and attributes. Without a name, it is named after its type.
  Op op(const std::string& type, const std::vector<Op>& inputs, const Attributes& attributes = {},
        const std::string& name = {});
  /// Gives every variable that the graph has so far its initial value again.
  Op initializer();

  /// By the framework's name; "NAME:1" is a node's second output.
  Op get_op_handle(const std::string& name) const;

 private:
  friend struct sim::Handles;
  std::shared_ptr<sim::GraphState> state_;
};

Op operator+(const Op& a, const Op& b);
Op operator-(const Op& a, const Op& b);
Op operator*(const Op& a, const Op& b);
Op operator/(const Op& a, const Op& b);
Op matmul(const Op& a, const Op& b);

/// Each import replaces the one before; handles on that stay valid.
class Importer {
 public:
  /// The bytes of a serialised GraphDef.
  void import_graph_def(const std::string& bytes);
  /// A GraphDef's file: binary, text (.pbtxt), or a summary writer's events.
  void import_protobuf(const std::string& path);
  void import_onnx(const std::string& path);

  Op get_op_handle(const std::string& name) const { return graph_.get_op_handle(name); }
  std::vector<Op> get_op_handle(const std::vector<std::string>& names) const;
  std::vector<Op> get_op_handle(std::initializer_list<std::string> names) const {
    return get_op_handle(std::vector<std::string>(names));
  }

  /// The op types in the graph that are not supported, sorted. They matter only if a computation needs them.
  std::vector<std::string> unimplemented_ops() const;

  Graph graph() const { return graph_; }

 private:
  Graph graph_;
};

class SgdOptimizer {
 public:
  explicit SgdOptimizer(double learning_rate);
  /// As a computation's result, takes one step on every variable that the scalar `cost` depends on.
  Op minimize(const Op& cost) const;

 private:
  double learning_rate_;
};

/// What one call cost.
class Report {
 public:
  std::int64_t cycles() const;
  double seconds() const;
  std::int64_t flops() const;
  bool fits() const;
  std::int64_t peak_tile_bytes() const;

  /// The text of report.json.
  std::string json() const;
  /// What `tilesim run` prints.
  std::string summary() const;
  /// The files that `tilesim run` writes.
  Files files() const;
  void write(const std::string& folder) const;

 private:
  friend struct sim::Handles;
  Report() = default;
  std::shared_ptr<const traces::Report> report_;
};

struct Results {
  /// One for each declared result. That of an initialiser or of updates is empty, as are all without values.
  std::vector<Array> values;
  Report report;
};

class Computation {
 public:
  /// Takes an array for each declared parameter; without values, none are needed.
  Results call(const std::vector<Array>& arguments) const;

  template <typename... Arrays>
  Results operator()(const Arrays&... arguments) const {
    return call(std::vector<Array>{arguments...});
  }

 private:
  friend struct sim::Handles;
  Computation() = default;
  std::shared_ptr<sim::TransformerState> transformer_;
  std::size_t position_ = 0;
};

struct TransformerOptions {
  std::string arch = "ipu-mk2";                 ///< A preset or an architecture file.
  std::map<std::string, std::string> settings;  ///< As --set: "arch.tiles.count" to "368".
  bool values = true;                           ///< Without, calls give only their reports.
  std::uint64_t seed = 0;
  Files files;  ///< Read in place of the architecture files of these names.
};

/// Declare every computation, then initialize(), then call them. They share their variables.
class Transformer {
 public:
  explicit Transformer(const TransformerOptions& options = {});

  Computation computation(const std::vector<Op>& results, const std::vector<Op>& parameters);

  template <typename... Ops>
  Computation computation(const std::vector<Op>& results, const Ops&... parameters) {
    return computation(results, std::vector<Op>{parameters...});
  }
  template <typename... Ops>
  Computation computation(const Op& result, const Ops&... parameters) {
    return computation(std::vector<Op>{result}, parameters...);
  }

  /// Compiles the computations, and gives the variables their initial values. After a stop request it
  /// throws, and can be called again.
  void initialize(const std::stop_token& stop = {});

  /// Writes the variables as `tilesim train` does, for --weights and `tilesim export`.
  void save_weights(const std::string& folder) const;

 private:
  std::shared_ptr<sim::TransformerState> state_;
};

}  // namespace tilesim
