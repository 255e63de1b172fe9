#include "kernels/elementwise/formulas.hpp"

#include <bit>
#include <functional>
#include <map>
#include <tuple>

namespace tilesim::kernels {

using memory::DType;

namespace {

/// Those that the architecture does not state are assumed: an instruction or two, or a sum of stated ones.
double slots_of(Fn fn, const tiles::FunctionSlots& slots) {
  switch (fn) {
    case Fn::Operand:
    case Fn::Constant: return 0;
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round:
    case Fn::Trunc:
    case Fn::IsInf:
    case Fn::Select: return 2;
    case Fn::Sign: return 3;
    case Fn::Reciprocal: return slots.reciprocal;
    case Fn::Div: return slots.divide;
    case Fn::FloorMod:
    case Fn::TruncMod: return slots.divide + 4;
    case Fn::Sqrt: return slots.sqrt;
    case Fn::Rsqrt: return slots.rsqrt;
    case Fn::Exp: return slots.exp;
    case Fn::Expm1: return slots.exp + 1;
    case Fn::Sinh:
    case Fn::Cosh: return 2 * slots.exp + 3;
    case Fn::Log: return slots.log;
    case Fn::Log1p: return slots.log + 1;
    case Fn::Asinh:
    case Fn::Acosh: return slots.log + slots.sqrt + 3;
    case Fn::Atanh: return slots.log + slots.divide + 3;
    case Fn::Softplus:
    case Fn::Pow: return slots.exp + slots.log + 4;
    case Fn::Tanh: return slots.tanh;
    case Fn::Sigmoid: return slots.sigmoid;
    case Fn::Swish: return slots.sigmoid + 1;
    case Fn::Erfc:
    case Fn::Erf: return slots.erf;
    case Fn::GeluTanh: return slots.gelu_tanh;
    case Fn::GeluErf: return slots.gelu_erf;
    default: return fn >= Fn::Sin && fn <= Fn::Atan ? slots.trigonometric : 1;
  }
}

}  // namespace

Formulas::Formulas(const std::vector<Expr>& results) {
  std::map<const Expr::Node*, int> visited;
  std::map<std::tuple<Fn, std::uint64_t, std::array<int, 3>>, int> known;
  const std::function<int(const Expr&)> compile = [&](const Expr& formula) {
    const Expr::Node& node = formula.node();
    if (const auto found = visited.find(&node); found != visited.end()) return found->second;
    Instruction instruction{node.fn, node.value};
    for (std::size_t i = 0; i < node.arguments.size(); ++i)
      instruction.arguments[i] = compile(node.arguments[i]);
    const auto [entry, is_new] =
        known.try_emplace({node.fn, std::bit_cast<std::uint64_t>(node.value), instruction.arguments},
                          static_cast<int>(instructions_.size()));
    if (is_new) instructions_.push_back(instruction);
    return visited[&node] = entry->second;
  };
  for (const Expr& result : results) results_.push_back(compile(result));
}

bool Formulas::reads(int operand) const {
  return std::any_of(instructions_.begin(), instructions_.end(), [&](const Instruction& instruction) {
    return instruction.fn == Fn::Operand && instruction.value == operand;
  });
}

Index Formulas::operations() const {
  return std::count_if(instructions_.begin(), instructions_.end(),
                       [](const Instruction& instruction) { return info_of(instruction.fn).arity > 0; });
}

bool Formulas::compares() const { return std::ranges::any_of(instructions_, gives_bool, &Instruction::fn); }

double Formulas::slots(DType dtype, const tiles::VectorUnitSpec& unit) const {
  // The instruction that makes codes also saturates them, whether they are then stored or used at once.
  const auto bounds = [&](const Instruction& instruction, Fn fn) {
    return instruction.fn == fn && instructions_[instruction.arguments[1]].fn == Fn::Constant;
  };
  const auto floors_codes = [&](const Instruction& instruction) {
    return bounds(instruction, Fn::Max) && instructions_[instruction.arguments[0]].fn == Fn::Quantise;
  };
  double total = 0;
  for (const Instruction& instruction : instructions_) {
    const bool saturates =
        floors_codes(instruction) ||
        (bounds(instruction, Fn::Min) && floors_codes(instructions_[instruction.arguments[0]]));
    if (!saturates) total += slots_of(instruction.fn, unit.slots(dtype));
  }
  return total;
}

std::string Formulas::text() const {
  std::string text;
  for (const Instruction& instruction : instructions_) {
    const FnInfo& info = info_of(instruction.fn);
    text += info.name;
    if (info.arity == 0) text += fmt::format(" {}", instruction.value);
    for (int i = 0; i < info.arity; ++i) text += fmt::format(" %{}", instruction.arguments[i]);
    text += "; ";
  }
  text += "gives";
  for (const int result : results_) text += fmt::format(" %{}", result);
  return text;
}

bool needs_doubles(const tiles::Vertex& vertex) {
  const auto is_integer = [](const tiles::Operand& operand) {
    return !is_float(operand.dtype) && bits_of(operand.dtype) >= 16;
  };
  return std::any_of(vertex.inputs.begin(), vertex.inputs.end(), is_integer) ||
         std::any_of(vertex.outputs.begin(), vertex.outputs.end(), is_integer);
}

DType working_type(const tiles::VertexShape& shape, Index elements) {
  DType widest = DType::Int8;
  for (const auto* cells : {&shape.inputs, &shape.outputs}) {
    for (const memory::TensorType& cell : *cells) {
      if (cell.shape.product() == elements && bits_of(cell.dtype) > bits_of(widest)) widest = cell.dtype;
    }
  }
  return widest;
}

double conversion_slots(const tiles::VertexShape& shape, Index elements, const tiles::VectorUnitSpec& unit) {
  double slots = 0;
  for (const auto* cells : {&shape.inputs, &shape.outputs}) {
    for (const memory::TensorType& cell : *cells) {
      if (cell.dtype == DType::Float16 && cell.shape.product() == elements) slots += unit.float16_slots;
    }
  }
  return slots;
}

double loop_slots(const Formulas& formulas, const tiles::VertexShape& shape, const tiles::TileSpec& tile) {
  const Index elements = shape.outputs.front().shape.product();
  const DType dtype = working_type(shape, elements);
  // An operand that is broadcast stays in a register while the loop walks the elements that share it.
  Bytes moved = 0;
  int streams = 0;
  for (const auto* cells : {&shape.inputs, &shape.outputs}) {
    for (const memory::TensorType& cell : *cells) {
      moved += cell.bytes();
      streams += cell.shape.product() == elements ? 1 : 0;
    }
  }
  double accesses = static_cast<double>(moved) / static_cast<double>(bytes_of(dtype, elements));
  // Published: a ReLU takes 1 slot for each vector, since one instruction loads and stores; an add takes 3.
  if (streams == 2) accesses = std::max(1.0, accesses - 1);
  const Index vectors = ceil_div(ceil_div(elements, tile.vector.workers), vector_lanes(tile, dtype));
  // A worker issues a memory access and an arithmetic instruction together.
  return static_cast<double>(vectors) *
         std::max(accesses,
                  formulas.slots(dtype, tile.vector) + conversion_slots(shape, elements, tile.vector));
}

}  // namespace tilesim::kernels
