#include "kernels/package/package_op.hpp"

#include "base/words.hpp"
#include "kernels/package/terms.hpp"
#include "kernels/package/use.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

bool takes_types(const std::vector<package::Signature>& signatures, const std::vector<package::Type>& types) {
  return std::ranges::equal(signatures, types,
                            [](const package::Signature& signature, const package::Type& type) {
                              return signature.dtype.value_or(type.dtype) == type.dtype;
                            });
}

std::vector<const Candidate*> candidates_for(const OpDefinition& op, const package::Call& call) {
  std::vector<const Candidate*> found;
  for (const Candidate& candidate : op.candidates) {
    if (takes_types(candidate.inputs, call.inputs) && takes_types(candidate.outputs, call.outputs))
      found.push_back(&candidate);
  }
  return found;
}

/// `open` is the memory of the operands that may lie in either.
Form form_of(const Candidate& candidate, memory::Space open, const PlanOptions& options) {
  const auto operands = [&](const std::vector<package::Signature>& signatures) {
    std::vector<OperandForm> forms;
    for (const package::Signature& signature : signatures) {
      OperandForm& form = forms.emplace_back(OperandForm{std::nullopt, open});
      if (signature.layout) form.layout = static_cast<memory::Layout>(*signature.layout);
      if (signature.memory) form.space = static_cast<memory::Space>(*signature.memory);
      if (options.placement == Placement::Tcm) form.space = memory::Space::Tcm;
    }
    return forms;
  };
  return {candidate.implementation->name, operands(candidate.inputs), operands(candidate.outputs)};
}

struct Choice {
  const package::Implementation* implementation;
  Form form;
};

/// Where the vector unit has a port to main memory, operands that may lie there give a second form.
std::vector<Choice> choices_for(const PackageUse& use, const tiles::Target& target,
                                const PlanOptions& options) {
  const bool has_port = target.tiles.vector.main_bandwidth > 0 && options.placement != Placement::Tcm;
  const auto is_open = [](const package::Signature& signature) { return !signature.memory; };
  std::vector<Choice> choices;
  for (const Candidate* candidate : candidates_for(*use.op, use.whole)) {
    choices.push_back({candidate->implementation, form_of(*candidate, memory::Space::Tcm, options)});
    if (!has_port || (std::ranges::none_of(candidate->inputs, is_open) &&
                      std::ranges::none_of(candidate->outputs, is_open)))
      continue;
    choices.push_back({candidate->implementation, form_of(*candidate, memory::Space::Main, options)});
    choices.back().form.name += " in main memory";
  }
  return choices;
}

std::vector<std::string> gradient_operands(const OpDefinition& op) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < op.input_count(); ++i) names.push_back(fmt::format("in{}", i));
  for (std::size_t i = 0; i < op.output_count(); ++i) names.push_back(fmt::format("out{}", i));
  for (std::size_t i = 0; i < op.output_count(); ++i) names.push_back(fmt::format("grad{}", i));
  return names;
}

bool is_no_gradient(const package::Term& term) { return !term.is_op && term.name == "none"; }

class PackageOp : public Op {
 public:
  explicit PackageOp(PackageUse use, Types outputs) : use_(std::move(use)), outputs_(std::move(outputs)) {}

  const PackageUse& use() const { return use_; }
  std::string name() const override { return use_.op->name; }
  Types infer(const Types& /*inputs*/) const override { return outputs_; }

  Tensors gradient(const Backward& backward) const override {
    const std::vector<package::Term>& terms = use_.op->description->gradients;
    if (terms.empty()) return Op::gradient(backward);
    Tensors operands = backward.inputs;
    operands.insert(operands.end(), backward.outputs.begin(), backward.outputs.end());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Tensor given = backward.output_gradients[i];
      operands.push_back(given ? given : fill(*operands[0].graph, outputs_[i], 0));
    }
    NamedOperands named;
    for (const std::string& name : gradient_operands(*use_.op)) named.emplace(name, operands[named.size()]);
    Tensors gradients(terms.size());
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (!backward.wanted[i] || is_no_gradient(terms[i])) continue;
      gradients[i] = build_term(*use_.op->package, terms[i], named, use_.whole.parameters).front();
      if (gradients[i].type() != backward.inputs[i].type()) {
        refuse("the gradient of {} for input {} is {}, and that input is {}", name(), i,
               to_string(gradients[i].type()), to_string(backward.inputs[i].type()));
      }
    }
    return gradients;
  }

  void describe(Fingerprint& print) const override {
    for (const auto& parameter : use_.whole.parameters) print.add(parameter.second);
    for (const package::Type& input : use_.whole.inputs) print.add(input.shape);
    print.add(outputs_, use_.origin);
    // Where its inputs lie, seen from its output, decides how a part is shared among the tiles.
    for (const Box& input : use_.inputs) {
      for (int axis = 0; axis < input.rank(); ++axis) print.add(input.origin[axis] == 0);
    }
  }

  std::optional<IterationSpace> space(const Types& /*inputs*/) const override { return space_of(use_); }

  OpPtr part(const Types& /*inputs*/, const Part& part) const override {
    Types outputs = outputs_;
    for (TensorType& output : outputs) output.shape = part.box.extent;
    return std::make_shared<PackageOp>(part_of(use_, part), outputs);
  }

  std::vector<Form> forms(const Planning& planning) const override {
    std::vector<Form> forms;
    for (const Choice& choice : choices_for(use_, planning.target, planning.options))
      forms.push_back(choice.form);
    return forms;
  }

  Values lower(const Lowering& lowering) const override {
    const Choice choice = choices_for(use_, lowering.builder.target(), lowering.options).at(lowering.form);
    return lower_package_op(use_, *choice.implementation, choice.form, lowering);
  }

 private:
  PackageUse use_;
  Types outputs_;
};

std::string list_types(const Types& types) {
  std::vector<std::string> names;
  for (const TensorType& type : types) names.push_back(to_string(type));
  return join(names);
}

}  // namespace

Tensors add_package_op(const OpDefinition& op, const Tensors& inputs, const package::Parameters& parameters) {
  Graph& graph = *inputs.front().graph;
  const Types types = graph.types(ids_of(inputs));
  PackageUse use{&op, make_call(types, {}, parameters)};
  use.whole.outputs = call_package(op.name, [&] { return op.description->shapes(use.whole); });
  if (use.whole.outputs.size() != op.output_count())
    refuse("{} states {} shapes for its {} outputs", op.name, use.whole.outputs.size(), op.output_count());
  Types outputs;
  for (const package::Type& type : use.whole.outputs)
    outputs.push_back({static_cast<DType>(type.dtype), Dims(type.shape)});
  if (candidates_for(op, use.whole).empty()) {
    std::vector<std::string> names;
    for (const Candidate& candidate : op.candidates) names.push_back(candidate.implementation->name);
    refuse("{} has no implementation from {} to {}; its properties allow {}", op.name, list_types(types),
           list_types(outputs), join(names));
  }
  use.output = Box::whole(outputs.front().shape);
  for (const TensorType& type : types) use.inputs.push_back(Box::whole(type.shape));
  return graph.add(std::make_shared<PackageOp>(std::move(use), std::move(outputs)), inputs);
}

bool is_package_op(const Op& op, const OpDefinition& definition, const package::Parameters& parameters) {
  const auto* found = dynamic_cast<const PackageOp*>(&op);
  return found != nullptr && found->use().op == &definition && found->use().whole.parameters == parameters;
}

void check_gradient(const OpDefinition& op) {
  for (const package::Term& term : op.description->gradients) {
    if (!is_no_gradient(term)) check_term(*op.package, term, gradient_operands(op));
  }
}

}  // namespace tilesim::kernels
