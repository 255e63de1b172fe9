#pragma once

#include <systemc>

#include "memory/storage.hpp"

namespace tilesim::memory {

class TcmInterface : public virtual sc_core::sc_interface {
 public:
  virtual std::byte* bytes(Bytes address, Bytes length) = 0;
};

/// One tile's tightly coupled memory. Its latency is hidden from the workers, so an access takes no time.
class Tcm : public sc_core::sc_module, public TcmInterface {
 public:
  /// `size` is 0 when values are off.
  Tcm(const sc_core::sc_module_name& name, Bytes size) : sc_module(name), storage_(size) {}

  std::byte* bytes(Bytes address, Bytes length) override { return storage_.at(address, length); }

 private:
  Storage storage_;
};

}  // namespace tilesim::memory
