#pragma once

#include <list>

#include "sim/migrate/source.hpp"

namespace tilesim::sim {

struct Finding {
  std::string file;
  int line = 0;
  std::string rule;  ///< Empty for a note on what was not understood.
  std::string message;
};

/// Replaces some bytes of a source, within one line.
struct Edit {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;
};

struct Review {
  std::vector<Finding> findings;
  std::vector<Finding> notes;
  std::map<std::string, std::vector<Edit>> fixes;  ///< By file.
};

/// Checks the sources of one package against the guidance.
Review review_package(const std::list<Source>& sources);

struct Rewritten {
  std::string text;
  std::string diff;  ///< Unified, without context.
};

Rewritten apply_edits(const Source& source, std::vector<Edit> edits);

}  // namespace tilesim::sim
