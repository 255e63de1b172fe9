#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// The host's bytes behind a simulated memory. The host commits only the pages that are touched.
class Storage {
 public:
  explicit Storage(Bytes size)
      : size_(size), bytes_(static_cast<std::byte*>(size > 0 ? std::calloc(size, 1) : nullptr)) {
    if (size > 0 && !bytes_) throw std::bad_alloc();
  }

  Bytes size() const { return size_; }

  std::byte* at(Bytes address, Bytes length) const {
    ensure(address >= 0 && address + length <= size_, "an access stays within its memory");
    return bytes_.get() + address;
  }

 private:
  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };

  Bytes size_;
  std::unique_ptr<std::byte, Free> bytes_;
};

}  // namespace tilesim::memory
