#include "memory/main_memory.hpp"

#include <cstring>

namespace tilesim::memory {

MainMemory::MainMemory(const sc_core::sc_module_name& name, const MainMemorySpec& spec, const Clock& clock,
                       Bytes stored)
    : sc_module(name), spec_(spec), clock_(clock), storage_(stored) {
  socket.register_b_transport(this, &MainMemory::transport);
  socket.register_get_direct_mem_ptr(this, &MainMemory::direct_memory);
}

void MainMemory::transport(int /*requester*/, tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  const auto address = static_cast<Bytes>(payload.get_address());
  const Bytes length = payload.get_data_length();
  if (storage_.size() > 0) {
    std::byte* stored = storage_.at(address, length);
    if (payload.is_read()) std::memmove(payload.get_data_ptr(), stored, length);
    if (payload.is_write()) std::memmove(stored, payload.get_data_ptr(), length);
  }

  Stream& stream = streams_[payload.is_write() ? 1 : 0];
  const sc_core::sc_time asked = sc_core::sc_time_stamp() + delay;
  const bool continues = address == stream.next_address && asked <= stream.last_byte;
  const sc_core::sc_time ready = continues ? asked : asked + clock_.time_of(spec_.latency);
  bus_free_ = std::max(bus_free_, ready) + clock_.time_to_move(length, spec_.achieved_bandwidth());
  stream = {address + length, bus_free_};
  delay = bus_free_ - sc_core::sc_time_stamp();
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
}

bool MainMemory::direct_memory(int /*requester*/, tlm::tlm_generic_payload& /*payload*/,
                               tlm::tlm_dmi& access) {
  if (storage_.size() == 0) return false;
  access.allow_read_write();
  access.set_dmi_ptr(reinterpret_cast<unsigned char*>(storage_.at(0, storage_.size())));
  access.set_start_address(0);
  access.set_end_address(storage_.size() - 1);
  return true;
}

}  // namespace tilesim::memory
