#pragma once

#include <functional>
#include <systemc>
#include <vector>

#include "base/dims.hpp"

namespace tilesim::memory {

/// Takes bytes that lie in a row.
using RunVisitor = std::function<void(Bytes address, Bytes length)>;

/// What one transfer reads or writes.
struct Access {
  bool writes = false;
  Bytes bus_bytes = 0;  ///< With short runs counted as whole bursts.
  /// May be empty for a steady memory, whose time does not depend on addresses.
  std::function<void(const RunVisitor&)> each_run;
};

/// Loads and stores take turns at a memory in parts of this size.
inline constexpr Bytes kTurnBytes = 256 * kKiB;

/// A memory that DMA reaches: main memory, or the shared memory.
class MemoryInterface : public virtual sc_core::sc_interface {
 public:
  /// Suspends the calling thread until the last byte has moved. Only time passes: values move through
  /// bytes().
  virtual void transfer(const Access& access) = 0;
  /// Adds what decides how the transfers under way go on. Only a steady memory is asked.
  virtual void describe(std::vector<Cycles>& /*state*/) const {}
  /// Only with values on.
  virtual std::byte* bytes(Bytes address, Bytes length) = 0;
};

/// The module behind that interface.
class Memory : public sc_core::sc_module, public MemoryInterface {
 public:
  explicit Memory(const sc_core::sc_module_name& name) : sc_module(name) {}
};

}  // namespace tilesim::memory
