#pragma once

#include "graph/op.hpp"
#include "kernels/package/include/tilesim/op_package/description.hpp"

namespace tilesim::kernels {

/// One implementation, with what the op's properties add to its signatures.
struct Candidate {
  const package::Implementation* implementation = nullptr;
  std::vector<package::Signature> inputs;
  std::vector<package::Signature> outputs;
};

struct PackageDefinition;

/// A package's op, checked.
struct OpDefinition {
  const PackageDefinition* package = nullptr;
  const package::OpDescription* description = nullptr;
  std::string name;  ///< "Package::Name".
  std::vector<Candidate> candidates;

  std::size_t input_count() const { return description->implementations.front().inputs.size(); }
  std::size_t output_count() const { return description->implementations.front().outputs.size(); }
  /// The defaults, overridden by `given`. Refuses a key that the op does not have.
  package::Parameters with_defaults(const package::Parameters& given) const;
};

struct PackageDefinition {
  std::string name;
  std::map<std::string, OpDefinition> ops;  ///< By the name within the package.
};

/// Refuses a description that lacks something, or contradicts itself.
OpDefinition define_op(const PackageDefinition& package, const std::string& name,
                       const package::OpDescription& description);

package::Type to_package(const TensorType& type);
package::Shape to_package(const Dims& dims);
package::Call make_call(const Types& inputs, const Types& outputs, const package::Parameters& parameters);
std::string to_string(const package::SourceLine& source);

/// Runs a package's own code. Whatever it throws is refused in the name of `what`.
template <typename Work>
decltype(auto) call_package(const std::string& what, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const std::exception& error) {
    refuse("{}: {}", what, error.what());
  } catch (...) {
    refuse("{} threw something that is no std::exception", what);
  }
}

}  // namespace tilesim::kernels
