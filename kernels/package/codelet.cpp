#include <cmath>

#include "kernels/package/use.hpp"

namespace tilesim::kernels {
namespace {

class OperandElements final : public package::Elements {
 public:
  OperandElements(const tiles::Operand& operand, const OperandForm& form, const Dims& offset)
      : operand_(operand), count_(operand.box.elements()) {
    ensure(operand.layout == form.layout, "a package's op gets the layouts that it asked for");
    type = to_package(TensorType{operand.dtype, operand.box.extent});
    origin = to_package(operand.box.origin);
    for (int axis = 0; axis < offset.size(); ++axis) origin[axis] += offset[axis];
    layout = static_cast<package::Layout>(operand.layout);
    memory = static_cast<package::Memory>(*form.space);
    bytes = operand.bytes;
  }

  double load(Index element) const override {
    double value = 0;
    decode(operand_.dtype, address_of(element), 1, &value);
    return value;
  }

  void store(Index element, double value) const override {
    encode(operand_.dtype, &value, 1, address_of(element));
  }

 private:
  std::byte* address_of(Index element) const {
    if (element < 0 || element >= count_)
      refuse("it reaches element {} of a tensor of shape {}", element, to_string(operand_.box.extent));
    if (operand_.layout != memory::Layout::Flat) {
      const Dims& extent = operand_.stored_extent;
      Dims index = extent;
      for (int axis = extent.size() - 1; axis >= 0; element /= extent[axis--])
        index[axis] = element % extent[axis];
      element = stored_position(operand_.layout, operand_.dtype, extent, index);
    }
    return bytes + bytes_of(operand_.dtype, element);
  }

  const tiles::Operand& operand_;
  Index count_;
};

class PackageCodelet : public tiles::Codelet {
 public:
  PackageCodelet(PackageUse use, const package::Implementation& implementation, Form form)
      : use_(std::move(use)), implementation_(implementation), form_(std::move(form)) {}

  std::string name() const override { return use_.op->name + " " + implementation_.name; }
  /// Assumed: about that of a built-in vector codelet with a long formula.
  Index instructions() const override { return 128; }

  tiles::VertexCost cost(const tiles::VertexShape& shape, const tiles::TileSpec& tile) const override {
    constexpr double kMostCycles = 1e12;
    const TensorType& output = shape.outputs.front();
    const package::Work work{make_call(shape.inputs, shape.outputs, use_.whole.parameters), tile.vector.bytes,
                             tile.vector.workers, tile.vector.issue_cycles,
                             stored_bytes(*form_.outputs.front().layout, output.dtype, output.shape)};
    const package::CostFunction& function =
        implementation_.cost ? implementation_.cost : use_.op->description->cost;
    const double cycles = call_package(name(), [&] { return function(work); });
    if (std::isnan(cycles) || cycles < 0 || cycles > kMostCycles)
      refuse("{}: its cost is {} cycles, and must lie between 0 and {}", name(), cycles, kMostCycles);
    return {whole_cycles(cycles), 0, output.shape.product()};
  }

  void run(const tiles::Vertex& vertex) const override {
    const PackageUse use = use_.at(vertex);
    std::deque<OperandElements> operands;
    for (std::size_t i = 0; i < vertex.outputs.size(); ++i)
      operands.emplace_back(vertex.outputs[i], form_.outputs[i],
                            use.can_be_cut() ? use.output.origin : Dims{});
    for (std::size_t i = 0; i < vertex.inputs.size(); ++i)
      operands.emplace_back(vertex.inputs[i], form_.inputs[i], use.inputs[i].origin);
    std::vector<const package::Elements*> tensors;
    for (const OperandElements& operand : operands) tensors.push_back(&operand);
    std::vector<double> scalars;
    for (const auto& parameter : use_.op->description->parameters)
      scalars.push_back(use_.whole.parameters.at(parameter.first));
    if (call_package(name(), [&] { return implementation_.run(tensors, scalars); }) !=
        package::GraphStatus::Success)
      refuse("{} reported a failure", name());
  }

 private:
  PackageUse use_;
  const package::Implementation& implementation_;
  Form form_;
};

}  // namespace

tiles::CodeletPtr package_codelet(const PackageUse& use, const package::Implementation& implementation,
                                  const Form& form) {
  return std::make_shared<PackageCodelet>(use, implementation, form);
}

}  // namespace tilesim::kernels
