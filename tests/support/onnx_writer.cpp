#include "tests/support/onnx_writer.hpp"

namespace tilesim::testing::onnx {
namespace {

constexpr int kFloat = 1;
constexpr int kInt64 = 7;

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 128; value /= 128) bytes += static_cast<char>(value % 128 + 128);
  return bytes + static_cast<char>(value);
}

template <typename Values>
std::string repeated(int number, const Values& values) {
  std::string bytes;
  for (const auto& value : values) bytes += field(number, value);
  return bytes;
}

template <typename Element>
std::string raw(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

std::string attribute(const std::string& name, const std::string& value) {
  return field(5, field(1, name) + value);
}

std::string initializer(const std::string& name, const Integers& shape, int type, const std::string& data) {
  return field(5, repeated(1, shape) + field(2, type) + field(8, name) + data);
}

}  // namespace

std::string field(int number, std::int64_t value) { return varint(number * 8ULL) + varint(value); }
std::string field(int number, const std::string& bytes) {
  return varint(number * 8ULL + 2) + varint(bytes.size()) + bytes;
}

std::string integer(const std::string& name, std::int64_t value) { return attribute(name, field(3, value)); }
std::string integers(const std::string& name, const Integers& values) {
  return attribute(name, repeated(8, values));
}
std::string number(const std::string& name, float value) {
  return attribute(name, varint(2 * 8 + 5) + raw<float>({value}));
}
std::string text(const std::string& name, const std::string& value) {
  return attribute(name, field(4, value));
}
std::string domain(const std::string& name) { return field(7, name); }

std::string node(const std::string& op, const Names& inputs, const Names& outputs, const std::string& parts) {
  return field(
      1, repeated(1, inputs) + repeated(2, outputs) + field(3, outputs[0] + "_node") + field(4, op) + parts);
}

std::string input(const std::string& name, const Names& dimensions, int element_type) {
  std::string shape;
  for (const std::string& dimension : dimensions)
    shape += field(1, dimension[0] <= '9' ? field(1, std::stoll(dimension)) : field(2, dimension));
  return field(11, field(1, name) + field(2, field(1, field(1, element_type) + field(2, shape))));
}

std::string output(const std::string& name) { return field(12, field(1, name)); }

std::string floats(const std::string& name, const Integers& shape, const std::vector<float>& values) {
  return initializer(name, shape, kFloat, field(9, raw(values)));
}

std::string int64s(const std::string& name, const Integers& shape, const Integers& values) {
  return initializer(name, shape, kInt64, field(9, raw(values)));
}

std::string external(const std::string& name, const Integers& shape, const std::string& location,
                     int offset) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  return initializer(name, shape, kFloat,
                     entry("location", location) + entry("offset", std::to_string(offset)) + field(14, 1));
}

std::string model(const std::string& graph, int opset) {
  return field(1, 8) + field(7, graph) + field(8, field(2, opset));
}

}  // namespace tilesim::testing::onnx
