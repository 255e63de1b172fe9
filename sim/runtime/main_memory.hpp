// Puts a TLM-2.0 target of your own in place of tilesim's main memory. docs/library.md has an example.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <systemc>
#include <tlm>

namespace tilesim {

/// What the architecture file says of one chip's main memory.
struct MainMemoryRequest {
  std::string name;  ///< For the module.
  std::int64_t size = 0;
  double bandwidth = 0;  ///< Bytes per second.
  sc_core::sc_time latency;
  /// With values on, they lie in the target if it grants read and write DMI to this many bytes from address
  /// 0, and else in tilesim. With values off it is 0.
  std::int64_t stored_bytes = 0;
};

/// tilesim binds the socket, sends it transactions, and destroys the module after the run.
struct MainMemoryTarget {
  std::unique_ptr<sc_core::sc_module> module;
  tlm::tlm_base_target_socket_b<>* socket = nullptr;
  /// 0: tilesim calls b_transport. Otherwise it calls nb_transport_fw, and keeps up to so many loads and so
  /// many stores under way.
  int outstanding = 0;
  /// If not 0, a power of two up to 4,096: every transaction has this length, at a multiple of it.
  int burst_bytes = 0;
};

/// From now on, `make` is called while each chip that uses main memory is elaborated. An empty function
/// brings tilesim's own memory back.
void use_main_memory(std::function<MainMemoryTarget(const MainMemoryRequest&)> make);

/// Does what the tilesim program does with these arguments, and returns its exit status.
int run_command_line(int count, char** words);  // NOLINT(readability-redundant-declaration)

}  // namespace tilesim
