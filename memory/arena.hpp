#pragma once

#include <vector>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// A best-fit allocator that grows from address 0 without limit. Whether it fits is a question about top().
class Arena {
 public:
  Bytes allocate(Bytes size);
  void release(Bytes address, Bytes size);
  /// The end of the highest block in use.
  Bytes top() const { return top_; }

 private:
  struct Gap {
    Bytes begin = 0;
    Bytes end = 0;
  };

  std::vector<Gap> gaps_;  ///< By address; none touches another, or the top.
  Bytes top_ = 0;
};

}  // namespace tilesim::memory
