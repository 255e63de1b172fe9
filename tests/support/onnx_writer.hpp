#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Writes ONNX's messages field by field, so that tests share nothing with the reader.
namespace tilesim::testing::onnx {

using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

std::string field(int number, std::int64_t value);
std::string field(int number, const std::string& bytes);

// Parts of a node.
std::string integer(const std::string& name, std::int64_t value);
std::string integers(const std::string& name, const Integers& values);
std::string number(const std::string& name, float value);
std::string text(const std::string& name, const std::string& value);
std::string domain(const std::string& name);

// Parts of a graph. A node is named after its first output, with "_node".
std::string node(const std::string& op, const Names& inputs, const Names& outputs,
                 const std::string& parts = {});
/// A float input; a dimension is a number or a name.
std::string input(const std::string& name, const Names& dimensions, int element_type = 1);
std::string output(const std::string& name);
std::string floats(const std::string& name, const Integers& shape, const std::vector<float>& values);
std::string int64s(const std::string& name, const Integers& shape, const Integers& values);
std::string external(const std::string& name, const Integers& shape, const std::string& location,
                     int offset = 0);

std::string model(const std::string& graph, int opset = 17);

}  // namespace tilesim::testing::onnx
