#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/fingerprint.hpp"
#include "graph/graph.hpp"
#include "graph/iteration_space.hpp"
#include "memory/layout.hpp"

namespace tilesim::tiles {
struct Target;
}

namespace tilesim::graph {

class ProgramBuilder;
class Value;

using Types = std::vector<TensorType>;
using Values = std::vector<Value>;

/// What an op needs to add its backward pass.
struct Backward {
  Tensors inputs;
  Tensors outputs;
  Tensors output_gradients;  ///< None for an output that the loss does not depend on.
  std::vector<bool> wanted;  ///< For each input, whether its gradient is needed.
  /// Sums away the axes along which `shape` was broadcast. For the ops that reductions are built on.
  Tensor (*sum_to_shape)(Tensor x, const Dims& shape) = nullptr;
};

/// One point on an op's trade-off of time against memory.
struct Variant {
  Cycles cycles = 0;
  Bytes temporary_bytes = 0;  ///< On the fullest tile.
  std::string description;
  std::shared_ptr<const void> plan;  ///< The op's own notes, handed back when it is lowered.
};

/// Where an implementation wants one tensor. What it leaves open is the central pass's to choose.
struct OperandForm {
  std::optional<memory::Layout> layout = memory::Layout::Flat;
  /// A tensor in main memory that need not be there is staged by DMA when the op gathers it.
  std::optional<memory::Space> space;
};

/// One implementation of an op, by the layouts and memories that it works on.
struct Form {
  std::string name;
  std::vector<OperandForm> inputs;
  std::vector<OperandForm> outputs;
};

struct Planning {
  const tiles::Target& target;
  const PlanOptions& options;
  Types inputs;
  Types outputs;
  bool fastest_only = false;  ///< Of its variants, the others will not be used.
};

/// What an op needs to add its steps to the program.
struct Lowering {
  ProgramBuilder& builder;
  const PlanOptions& options;
  const Values& inputs;
  Types outputs;
  const Variant* variant = nullptr;  ///< The one that the compiler chose, if the op has any.
  int form = 0;                      ///< Likewise among its forms.
};

/// An operation on tensors. Ops are immutable. A primitive op implements lower(); a composite one,
/// decompose().
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string name() const = 0;
  /// Adds every member that its steps depend on, apart from its name. Ops with equal fingerprints and equal
  /// input types are planned and lowered once. By default an op equals only itself.
  virtual void describe(Fingerprint& print) const { print.add(reinterpret_cast<std::uintptr_t>(this)); }
  /// Refuses inputs that the op does not take, naming their shapes.
  virtual Types infer(const Types& inputs) const = 0;
  /// Useful work; a multiply-add is 2.
  virtual Index flops(const Types& /*inputs*/, const Types& /*outputs*/) const { return 0; }
  /// How many times its steps run, for an op that loops.
  virtual Index turns(const Types& /*inputs*/) const { return 1; }

  /// Adds the backward pass, and returns a gradient (or none) for each input. The default refuses.
  virtual Tensors gradient(const Backward& backward) const;
  /// The composition of primitive ops that a framework would emit. Used, before autodiff, for `generic`
  /// layers.
  virtual std::optional<Tensors> generic_form(const Tensors& /*inputs*/) const { return std::nullopt; }
  /// The simpler ops that this one runs as. Used after autodiff, until only primitive ops are left.
  virtual std::optional<Tensors> decompose(const Tensors& /*inputs*/) const { return std::nullopt; }

  /// Whether lower() only re-indexes its inputs.
  virtual bool is_view() const { return false; }
  /// Whether it must run even if nothing reads its outputs. Such an op is never folded.
  virtual bool has_side_effects() const { return false; }
  /// For an op that works in place, the input whose bytes `output` takes over.
  virtual std::optional<int> overwrites(int /*output*/) const { return std::nullopt; }
  /// Whether it multiplies by that input, and takes it in a narrow type too: see plan.weight_dtype.
  virtual bool is_kernel(const Types& /*inputs*/, int /*input*/) const { return false; }
  /// Whether its outputs differ from step to step or between replicas, even for constant inputs.
  virtual bool varies() const { return false; }

  /// Its loops, and how each operand follows them. Nothing if it can only run whole.
  virtual std::optional<IterationSpace> space(const Types& /*inputs*/) const { return std::nullopt; }
  /// The op that computes one part of that space. Null: this op does, from the parts of its inputs.
  virtual OpPtr part(const Types& /*inputs*/, const Part& /*part*/) const { return nullptr; }

  /// All its implementations for these types. By default there is one for flat tensors, and where the matrix
  /// unit takes Crouton images and the op works_on_croutons(), one for those.
  virtual std::vector<Form> forms(const Planning& planning) const;
  virtual bool works_on_croutons() const { return false; }

  /// Fastest first, each needing less memory than the one before. Empty if there is nothing to choose.
  virtual std::vector<Variant> variants(const Planning& /*planning*/) const { return {}; }
  virtual Values lower(const Lowering& lowering) const;
};

/// The op's name, its members and these types.
std::string fingerprint_of(const Op& op, const Types& inputs);

/// Adds a node of a new op to the graph of the first input, and returns its first output.
template <typename SomeOp, typename... Arguments>
Tensor emit(const Tensors& inputs, Arguments&&... arguments) {
  return inputs.front()
      .graph->add(std::make_shared<SomeOp>(std::forward<Arguments>(arguments)...), inputs)
      .front();
}

}  // namespace tilesim::graph
