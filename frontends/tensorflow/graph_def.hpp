#pragma once

#include <map>
#include <set>
#include <string>

#include "frontends/import/source_graph.hpp"

namespace tilesim::frontends {

enum class GraphDefFormat { Binary, Text, Events, SavedModel };

/// By the file's name.
GraphDefFormat graph_def_format(const std::string& path);

/// The nodes as the file has them, not yet classified. `path` is for messages.
SourceGraph parse_graph_def(const std::string& content, GraphDefFormat format, const std::string& path);

/// Of a SavedModel, the binary GraphDef of its signature. Refuses a file that is larger than a GraphDef can
/// be.
std::string read_graph_def_file(const std::string& path);

/// What to change in a GraphDef.
struct Freezing {
  std::set<std::string> kept;                           ///< All other nodes are dropped.
  std::map<std::string, memory::HostTensor> constants;  ///< These nodes become constants.
};

/// A binary GraphDef in which reads of variables are identities. All else of a kept node is unchanged.
std::string rewrite_graph_def(const std::string& content, GraphDefFormat format, const Freezing& freezing);

}  // namespace tilesim::frontends
