#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// The host's bytes behind a simulated memory. The host commits only the pages that are touched.
class Storage {
 public:
  explicit Storage(Bytes size) : size_(size), bytes_(nullptr, Unmap{size}) {
    if (size == 0) return;
    void* pages =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    bytes_.reset(static_cast<std::byte*>(pages));
  }

  Bytes size() const { return size_; }

  std::byte* at(Bytes address, Bytes length) const {
    ensure(address >= 0 && address + length <= size_, "an access stays within its memory");
    return bytes_.get() + address;
  }

 private:
  struct Unmap {
    Bytes size;
    void operator()(std::byte* bytes) const { munmap(bytes, size); }
  };

  Bytes size_;
  std::unique_ptr<std::byte, Unmap> bytes_;
};

}  // namespace tilesim::memory
