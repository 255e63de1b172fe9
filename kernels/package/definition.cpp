#include "kernels/package/definition.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"

namespace tilesim::kernels {
namespace {

static_assert(static_cast<int>(package::DType::Float8) == static_cast<int>(DType::Float8) &&
              static_cast<int>(package::Layout::Crouton) == static_cast<int>(memory::Layout::Crouton) &&
              static_cast<int>(package::Memory::Main) == static_cast<int>(memory::Space::Main));

/// Returns false if the two demands contradict each other.
template <typename Choice>
bool narrow(std::optional<Choice>& held, const std::optional<Choice>& wanted) {
  if (!held) held = wanted;
  return !wanted || held == wanted;
}

bool narrow_all(std::vector<package::Signature>& held, const std::vector<package::Signature>& wanted) {
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (!narrow(held[i].layout, wanted[i].layout) || !narrow(held[i].memory, wanted[i].memory)) return false;
  }
  return true;
}

/// Properties may leave the last inputs unnamed.
void read_properties(const package::Properties& properties, Candidate& demands) {
  std::multimap<std::string, package::Signature*> by_name;
  if (properties.op.operands.size() > demands.inputs.size())
    refuse("they name {} inputs, and the op has {}", properties.op.operands.size(), demands.inputs.size());
  for (std::size_t i = 0; i < properties.op.operands.size(); ++i)
    by_name.emplace(properties.op.operands[i].name, &demands.inputs[i]);
  for (package::Signature& output : demands.outputs) by_name.emplace("*", &output);
  for (const package::Clause& clause : properties.clauses) {
    if (clause.layout || clause.memory) continue;
    if (clause.tensors.size() != demands.outputs.size())
      refuse("they name {} outputs, and the op has {}", clause.tensors.size(), demands.outputs.size());
    for (std::size_t i = 0; i < clause.tensors.size(); ++i)
      by_name.emplace(clause.tensors[i], &demands.outputs[i]);
  }
  std::vector<std::string> names;
  for (const auto& entry : by_name) names.push_back(entry.first);
  for (const package::Clause& clause : properties.clauses) {
    for (const std::string& name : clause.tensors) {
      if (!by_name.contains(name)) refuse_unknown("tensor", name, names);
      for (auto [entry, end] = by_name.equal_range(name); entry != end; ++entry) {
        if (!narrow(entry->second->layout, clause.layout) || !narrow(entry->second->memory, clause.memory))
          refuse("their clauses contradict each other on '{}'", name);
      }
    }
  }
}

Candidate demands_of(const OpDefinition& op) {
  const std::vector<package::Properties>& properties = op.description->properties;
  package::Signature each;
  if (properties.empty()) each = {std::nullopt, package::Layout::Flat, package::Memory::Main};
  Candidate demands{nullptr, std::vector(op.input_count(), each), std::vector(op.output_count(), each)};
  for (const package::Properties& one : properties)
    at_place("the properties at " + to_string(one.source), [&] { read_properties(one, demands); });
  return demands;
}

void check_implementation(const OpDefinition& op, const package::Implementation& implementation) {
  const package::OpDescription& description = *op.description;
  if (implementation.inputs.empty() || implementation.outputs.empty())
    refuse("it needs an output (T&) and an input (const T&)");
  if (implementation.inputs.size() != op.input_count() || implementation.outputs.size() != op.output_count())
    refuse("it differs from the op's first implementation in its number of inputs or outputs");
  if (implementation.scalars != description.parameters.size()) {
    refuse("it takes {} scalars, and DEF_PACKAGE_PARAM declares {}", implementation.scalars,
           description.parameters.size());
  }
  if (!implementation.cost && !description.cost) {
    refuse("it has no cost; add DEF_PACKAGE_OP_COST, or register it with DEF_PACKAGE_OP_AND_COST_AND_FLAGS");
  }
}

}  // namespace

package::Parameters OpDefinition::with_defaults(const package::Parameters& given) const {
  package::Parameters all(description->parameters.begin(), description->parameters.end());
  for (const auto& [key, value] : given) {
    if (!all.contains(key)) refuse("{} has no parameter '{}'; {}", name, key, suggest(key, keys_of(all)));
    all[key] = value;
  }
  return all;
}

OpDefinition define_op(const PackageDefinition& package, const std::string& name,
                       const package::OpDescription& description) {
  OpDefinition op{&package, &description, package.name + "::" + name};
  if (description.implementations.empty()) refuse("it has no implementation; add DEF_PACKAGE_OP");
  if (!description.shapes) refuse("it does not state its outputs' shapes; add DEF_PACKAGE_OP_SHAPES");
  if (!description.gradients.empty() && description.gradients.size() != op.input_count())
    refuse("it has {} inputs, and DEF_PACKAGE_OP_GRADIENT gives {} terms", op.input_count(),
           description.gradients.size());
  const Candidate demands = demands_of(op);
  for (const package::Implementation& implementation : description.implementations) {
    at_place(implementation.name, [&] { check_implementation(op, implementation); });
    Candidate candidate{&implementation, implementation.inputs, implementation.outputs};
    if (narrow_all(candidate.inputs, demands.inputs) && narrow_all(candidate.outputs, demands.outputs))
      op.candidates.push_back(std::move(candidate));
  }
  if (op.candidates.empty()) {
    refuse("{}, which none of its implementations allows",
           description.properties.empty()
               ? "without DEF_TENSOR_PROPERTIES its tensors are Flat and in MainMemory"
               : "its DEF_TENSOR_PROPERTIES ask for layouts or memories");
  }
  return op;
}

package::Shape to_package(const Dims& dims) { return {dims.begin(), dims.end()}; }

package::Type to_package(const TensorType& type) {
  if (type.dtype > DType::Float8) refuse("an op package has no type for {}", to_string(type));
  return {static_cast<package::DType>(type.dtype), to_package(type.shape)};
}

package::Call make_call(const Types& inputs, const Types& outputs, const package::Parameters& parameters) {
  package::Call call{{}, {}, parameters};
  for (const TensorType& type : inputs) call.inputs.push_back(to_package(type));
  for (const TensorType& type : outputs) call.outputs.push_back(to_package(type));
  return call;
}

std::string to_string(const package::SourceLine& source) {
  return fmt::format("{}:{}", source.file.substr(source.file.rfind('/') + 1), source.line);
}

}  // namespace tilesim::kernels
