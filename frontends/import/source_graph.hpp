#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontends/import/stored_tensor.hpp"
#include "graph/layer.hpp"

// A framework's graph as plain data, between the reader of its format and its table of ops.
namespace tilesim::frontends {

/// Only the members that the file sets are filled.
struct Attribute {
  std::vector<Index> integers;
  std::vector<double> numbers;
  std::vector<std::string> texts;
  std::optional<ElementType> type;
  std::optional<StoredTensor> tensor;
  std::optional<graph::Argument> argument;  ///< From a format whose values nest.
};

/// A variable's first value: a draw, then each of the node's inputs added to it or multiplied with it.
struct Initialization {
  enum class Step { Add, Multiply };
  graph::Initializer draw;
  std::vector<Step> steps;
};

struct SourceNode {
  enum class Kind {
    Op,
    Choice,  ///< Its second input if the first, which must be known when compiling, is true; else its third.
    Alias,   ///< Each output is another name for that input.
    Input,   ///< With an input of its own, that is its default.
    Constant,   ///< Folded into what is derived from it.
    Parameter,  ///< A stored weight, which may also decide a shape.
    Variable,   ///< A weight. Without an Initialization, its input, if it has one, is its first value.
  };

  std::string name;
  std::string op;
  std::vector<std::string> inputs;   ///< An empty name is an optional input that is left out.
  std::vector<std::string> outputs;  ///< Those that are not listed are NAME, NAME:1, NAME:2.
  std::vector<std::string> after;    ///< Control inputs.
  std::map<std::string, Attribute> attributes;
  Kind kind = Kind::Op;
  StoredTensor tensor;  ///< Of the last four kinds.
  std::optional<Initialization> initialization;
  std::string owner;  ///< Of a layer that makes weights, the name that they go by. All its calls share them.
  std::shared_ptr<const std::vector<StoredTensor>>
      saved;  ///< Their values, in the order in which it makes them.
  bool changes_state = false;
  std::vector<std::string> initializes;  ///< The variables to which it gives their first value.

  std::string output_name(int output) const;
  /// "node 'conv1' (Conv)".
  std::string describe() const;
};

/// One output of a node.
struct Port {
  int node = -1;
  int output = 0;
};

/// Of a graph, once its functions and nested models are written out.
inline constexpr std::size_t kMostSourceNodes = 1'000'000;
inline constexpr int kDeepestCall = 64;
/// Each is decided by a walk of its own.
inline constexpr std::size_t kMostChoices = 2048;

class SourceGraph {
 public:
  std::string path;
  Index version = 0;                 ///< Of the framework's ops.
  std::vector<std::string> outputs;  ///< What is computed when nothing is fetched.
  std::vector<std::string> notes;

  /// Refuses an output's name that is taken.
  void add(SourceNode node);
  std::vector<SourceNode>& nodes() { return nodes_; }
  const std::vector<SourceNode>& nodes() const { return nodes_; }

  std::optional<Port> find(const std::string& name) const;
  /// Refuses an unknown name, with the nearest known one.
  Port get(const std::string& name) const;
  /// Null if no node gives that tensor.
  const SourceNode* producer(const std::string& name) const;

 private:
  std::vector<SourceNode> nodes_;
  std::map<std::string, Port> ports_;
};

}  // namespace tilesim::frontends
