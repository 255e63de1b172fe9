#pragma once

#include <graph_def.pb.h>

#include <string>
#include <vector>

// What the files that see the classes of graph_def.proto share.
namespace tilesim::frontends {

/// Null if it has none.
const graphdef::Attribute* find_attribute(const graphdef::Node& node, const std::string& key);
graphdef::Attribute& add_attribute(graphdef::Node& node, const std::string& key);

/// "^name" and "name:1" give "name".
std::string node_in(const std::string& input);

/// Writes out the bodies of called functions, and makes a Switch and a Merge of each If. A node of a body
/// keeps its name, unless that is taken or `reserved`.
void inline_calls(graphdef::Graph& graph, const std::vector<std::string>& reserved = {});

/// The graph of the folder's signature. Its keys name the inputs and outputs, and each variable is assigned
/// its saved value.
graphdef::Graph read_saved_model(const std::string& path);

}  // namespace tilesim::frontends
