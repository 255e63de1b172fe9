#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "graph/op.hpp"
#include "graph/rewrite.hpp"

namespace tilesim::graph {

/// What a rule looks for: a tensor, or the first output of a node whose inputs match further patterns.
struct Pattern {
  enum class Operands {
    InOrder,
    EitherOrder,  ///< Two of them.
    AnyOne,       ///< One pattern, which some input matches; the deepest in the graph is tried first.
    Unchecked,
  };

  /// Any tensor. A label that is used twice stands for the same tensor.
  Pattern(const char* name) : label(name) {}  // NOLINT(google-explicit-constructor): patterns nest as text.
  explicit Pattern(std::function<bool(const Op&)> test, std::vector<Pattern> inputs = {},
                   Operands how = Operands::InOrder)
      : accepts(std::move(test)), operands(std::move(inputs)), order(how) {}

  /// Gives the node's output a label.
  Pattern as(std::string name) const;
  /// Also matches with reshapes and transposes between the node and its reader.
  Pattern behind_views() const;

  std::string label;
  std::function<bool(const Op&)> accepts;  ///< Empty for a tensor.
  std::vector<Pattern> operands;
  Operands order = Operands::InOrder;
  bool skips_views = false;
};

/// A node whose op has this name().
Pattern op_named(const std::string& name, std::vector<Pattern> operands,
                 Pattern::Operands order = Pattern::Operands::InOrder);

/// One place where a pattern fits. Only the outermost node's results are read from outside it, or fetched.
class Match {
 public:
  virtual ~Match() = default;

  virtual Graph& graph() const = 0;
  virtual const RewriteJob& job() const = 0;
  /// The tensor with this label.
  virtual Tensor operator[](const std::string& label) const = 0;
  /// The outermost node.
  virtual const Node& root() const = 0;
  /// A copy of the node that computes the tensor; its op is null if none does.
  virtual Node producer(Tensor tensor) const = 0;
  /// The views between a `behind_views()` node and its reader, from the reader's end.
  virtual std::vector<Node> views_of(const std::string& label) const = 0;
  /// For a constraint that looks further than its pattern: whether the nodes that compute these tensors could
  /// be part of the match.
  virtual bool may_absorb(const Tensors& tensors) const = 0;
};

enum class RuleStage {
  Recognise,  ///< Before autodiff, so a replacement needs a gradient.
  Fuse,       ///< After autodiff, on primitive ops.
};

inline constexpr int kEarly = 2000;
inline constexpr int kMiddle = 3000;
inline constexpr int kLate = 4000;

struct Rule {
  std::string name;
  RuleStage stage = RuleStage::Recognise;
  int priority = kMiddle;  ///< Rules of a lower number run first, until none of them matches.
  Pattern pattern;
  std::function<bool(const Match&)> constraint;  ///< Empty: always.
  /// Adds nodes, and returns what stands for each of the root's outputs.
  std::function<Tensors(const Match&)> replacement;
  std::string origin = "built-in";
};

struct RegisterRule {
  explicit RegisterRule(Rule rule);
};

/// By name.
std::vector<const Rule*> built_in_rules();

}  // namespace tilesim::graph

/// DEF_OPT(name, stage, priority, pattern, constraint, replacement), at namespace scope beside the op.
#define DEF_OPT(name, stage, ...)                     \
  const ::tilesim::kernels::RegisterRule rule_##name( \
      {#name, ::tilesim::kernels::RuleStage::stage, __VA_ARGS__})
