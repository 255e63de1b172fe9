#pragma once

#include "sim/explore/sweep.hpp"

namespace tilesim::sim {

/// 32 hexadecimal digits.
std::string digest(std::string_view content);

/// Names a point after all that decides its outcome: its settings, the content of its files and of those that
/// they name, and this build of the library. Reads each file once.
class Fingerprinter {
 public:
  Fingerprinter();
  std::string operator()(const Point& point);

 private:
  const std::string& of_input(const Shelf& shelf, const std::string& name);

  std::string build_;
  std::map<std::string, std::string> inputs_;
};

}  // namespace tilesim::sim
