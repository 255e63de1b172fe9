#pragma once

#include "compiler/passes/sharding/reshard.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {

/// What one mesh axis does at a site.
struct SiteCut {
  static constexpr int kNone = -1;
  /// Each part works on its own summands of the operands, as a sum or a view can.
  static constexpr int kSummands = -2;

  int axis = kNone;  ///< Of the iteration space.
  Index block = 0;   ///< It is dealt to the parts in blocks of so many.

  auto operator<=>(const SiteCut&) const =
      default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.
};

using SiteCuts = std::array<SiteCut, kMostMeshAxes>;

/// A node, or a tensor that the host fills, and the ways in which chips can share it. Its operands are its
/// inputs and then its outputs. A reshape and a source have one axis, which runs over their elements.
class Site {
 public:
  /// A source has no op.
  Site(OpPtr op, Types operands, int inputs);

  const OpPtr& op() const { return op_; }
  const Types& operands() const { return operands_; }
  int inputs() const { return inputs_; }
  /// Whether it sums products, and is so worth dividing at any price.
  bool is_product() const { return is_product_; }
  bool takes_summands() const { return takes_summands_; }
  /// Whether it is a reduction whose parts must meet before its results can be computed.
  bool reduces_across(const SiteCut& cut) const;
  /// Whether a mask then leaves the parts unequal work.
  bool is_uneven(const SiteCut& cut) const;

  /// Each axis, in the largest blocks that the other mesh axes leave.
  std::vector<SiteCut> choices(const SiteCuts& cuts, int mesh_axis, const Mesh& mesh) const;
  bool allows(const SiteCuts& cuts, const Mesh& mesh) const;
  Index sharding_of(int operand, const SiteCut& cut) const;
  Sharding sharding_of(int operand, const SiteCuts& cuts) const;
  /// The cut that gives the operand that sharding along a mesh axis of so many parts.
  std::optional<SiteCut> cut_for(int operand, Index sharding, int parts) const;

  /// What each chip runs of one of the site's nodes. Not for a reshape.
  OpPtr part(const OpPtr& op, const SiteCuts& cuts, const Mesh& mesh) const;

 private:
  enum class Freedom { None, Runs, Any };  ///< Runs: each chip's part is one interval.

  const OperandMap& map_of(int operand) const;
  Types input_types() const { return {operands_.begin(), operands_.begin() + inputs_}; }
  Part whole_part() const;
  std::string fingerprint(const Part& part) const;
  Freedom freedom_of(int axis) const;
  bool windows_are_disjoint(int axis, int parts) const;

  OpPtr op_;
  Types operands_;
  int inputs_;
  bool is_flat_ = false;
  bool is_product_ = false;
  bool takes_summands_ = false;
  IterationSpace space_;
  std::vector<Freedom> freedoms_;
  mutable std::map<std::pair<int, int>, bool> disjoint_;
};

}  // namespace tilesim::compiler
