// What a package tells tilesim, and what tilesim hands to its functions. A change to any type here needs a
// new kInterfaceVersion.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tilesim::package {

inline constexpr int kInterfaceVersion = 1;

using Idx = std::int64_t;
using Shape = std::vector<Idx>;
using Parameters = std::map<std::string, double>;

enum class DType { Float32, Float16, BFloat16, Int32, Bool, Int8, Int4, Float8 };
enum class Layout { Flat, Crouton };
enum class Memory { Tcm, Main };
enum class GraphStatus { Success, ErrorFatal };

struct Type {
  DType dtype = DType::Float32;
  Shape shape;

  Idx size() const {
    Idx elements = 1;
    for (const Idx extent : shape) elements *= extent;
    return elements;
  }
};

/// A rectangular part of a tensor.
struct Region {
  Shape origin;
  Shape extent;
};

/// One use of an op. A function for shapes gets no outputs.
struct Call {
  std::vector<Type> inputs;
  std::vector<Type> outputs;
  Parameters parameters;
};

/// One tile's share of a call, and that tile's vector unit.
struct Work : Call {
  Idx vector_bytes = 0;
  Idx workers = 0;
  double issue_cycles = 0;  ///< From one instruction of a worker to its next.
  Idx output_bytes = 0;     ///< Of the first output, with its layout's padding.

  /// The time of so many instructions for each vector of the first output, shared among the workers.
  double vector_cycles(double instructions) const {
    return instructions * issue_cycles *
           static_cast<double>(share((output_bytes + vector_bytes - 1) / vector_bytes));
  }
  /// The same for each of its elements.
  double scalar_cycles(double instructions) const {
    return instructions * issue_cycles * static_cast<double>(share(outputs.front().size()));
  }

 private:
  Idx share(Idx count) const { return (count + workers - 1) / workers; }
};

/// An operand's bytes in simulated memory. Elements are numbered row-major, whatever the layout.
class Elements {
 public:
  Type type;
  Shape origin;  ///< Where this part lies in the whole tensor, if the op was cut.
  Layout layout = Layout::Flat;
  Memory memory = Memory::Tcm;
  std::byte* bytes = nullptr;

  virtual double load(Idx element) const = 0;
  virtual void store(Idx element, double value) const = 0;

 protected:
  ~Elements() = default;
};

/// What the C++ type of one argument promises. Nothing: any.
struct Signature {
  std::optional<DType> dtype;
  std::optional<Layout> layout;
  std::optional<Memory> memory;
};

struct SourceLine {
  std::string file;
  int line = 0;
};

using CostFunction = std::function<double(const Work&)>;

struct Implementation {
  std::string name;
  std::vector<Signature> outputs;
  std::vector<Signature> inputs;
  std::size_t scalars = 0;
  /// Takes the outputs, then the inputs.
  std::function<GraphStatus(const std::vector<const Elements*>&, const std::vector<double>&)> run;
  CostFunction cost;  ///< Empty: the op's.
};

/// Nested ops over named tensors: a pattern, a replacement or a gradient.
struct Term {
  Term(const char* tensor) : name(tensor) {}  // NOLINT(google-explicit-constructor): terms nest as text.

  /// Sets a parameter of a package's op, or an argument of a built-in one.
  Term with(const std::string& parameter, double value) const {
    Term changed = *this;
    changed.parameters[parameter] = value;
    return changed;
  }

  std::string name;
  bool is_op = false;
  bool is_built_in = false;
  std::vector<Term> operands;
  Parameters parameters;
};

/// Flat(...), Crouton(...), Tcm(...) or MainMemory(...); with neither field, Outputs(...).
struct Clause {
  std::optional<Layout> layout;
  std::optional<Memory> memory;
  std::vector<std::string> tensors;
};

struct Properties {
  Term op;
  std::vector<Clause> clauses;
  SourceLine source;
};

struct OpDescription {
  std::vector<Implementation> implementations;
  std::vector<Properties> properties;
  std::vector<std::pair<std::string, double>> parameters;  ///< In the arguments' order, with their defaults.
  std::function<std::vector<Type>(const Call&)> shapes;
  CostFunction cost;
  /// The part of each input that a part of the outputs needs; none if that part cannot be computed alone.
  std::function<std::vector<Region>(const Call&, const Region&)> cut;
  std::vector<Term> gradients;
};

/// The types of the tensors that a pattern names.
using Matched = std::map<std::string, Type>;

struct RuleDescription {
  SourceLine source;
  bool uses_def_opt = false;
  int priority = 0;
  unsigned flags = 0;
  Term pattern;
  std::function<bool(const Matched&)> constraint;
  Term replacement;
};

/// A flag of DEF_PACKAGE_OPTIMIZATION_WITH_FLAGS: the rule runs on the forward and backward passes together.
inline constexpr unsigned AFTER_AUTODIFF = 1;

struct Description {
  std::string name;
  std::map<std::string, OpDescription> ops;
  std::vector<RuleDescription> rules;
};

/// The same in every version. `bytes` tells builds against another standard library apart.
struct Entry {
  int version;
  std::size_t bytes;
  const Description* description;
};

inline constexpr std::size_t kInterfaceBytes = sizeof(Description) + sizeof(OpDescription);

}  // namespace tilesim::package
