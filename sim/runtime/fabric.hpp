// Puts a SystemC module of your own in place of the network on the chip. docs/library.md has an example.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <systemc>
#include <vector>

namespace tilesim {

/// What the architecture file says of one chip's fabric.
struct FabricRequest {
  std::string name;  ///< For the module.
  int tiles = 0;
  sc_core::sc_time cycle;
  double bytes_per_cycle = 0;
  sc_core::sc_time latency;
};

/// The same bytes from one sender to each receiver. An end is a tile's number, or kMemory.
struct Message {
  static constexpr int kMemory = -1;

  int from = 0;
  std::vector<int> to;
  std::int64_t bytes = 0;
};

/// It gives the time. tilesim moves the values, and destroys the module after the run.
class Fabric : public sc_core::sc_module {
 public:
  explicit Fabric(const sc_core::sc_module_name& name) : sc_module(name) {}

  /// Takes the messages of one exchange or one DMA transfer, and waits until the last has arrived. Up to
  /// three threads are in here at once: those of the exchanges, the loads and the stores.
  virtual void carry(const std::vector<Message>& messages) = 0;
};

/// From now on, `make` is called while each chip is elaborated. An empty function brings tilesim's own fabric
/// back.
void use_fabric(std::function<std::unique_ptr<Fabric>(const FabricRequest&)> make);

/// Does what the tilesim program does with these arguments, and returns its exit status.
int run_command_line(int count,
                     char** words);  // NOLINT(readability-redundant-declaration): each header stands alone.

}  // namespace tilesim
