// The tilesim program, with a main memory of its own: a DRAM that stops for refresh.
#include <tlm_utils/simple_target_socket.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tilesim/main_memory.hpp>
#include <vector>

using sc_core::sc_time;

class RefreshingDram : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<RefreshingDram> socket{"socket"};

  RefreshingDram(const sc_core::sc_module_name& name, const tilesim::MainMemoryRequest& request)
      : sc_module(name), request_(request), bytes_(request.stored_bytes) {
    socket.register_b_transport(this, &RefreshingDram::transport);
    socket.register_get_direct_mem_ptr(this, &RefreshingDram::grant);
  }

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_time& delay) {
    if (!bytes_.empty()) {
      unsigned char* stored = &bytes_[payload.get_address()];
      if (payload.is_read()) std::memmove(payload.get_data_ptr(), stored, payload.get_data_length());
      if (payload.is_write()) std::memmove(stored, payload.get_data_ptr(), payload.get_data_length());
    }
    const sc_time begin = std::max(free_, sc_core::sc_time_stamp() + delay + request_.latency);
    const sc_time busy(payload.get_data_length() / request_.bandwidth, sc_core::SC_SEC);
    const double refreshes = std::floor((begin + busy) / interval_) - std::floor(begin / interval_);
    free_ = begin + busy + refreshes * refresh_;
    delay = free_ - sc_core::sc_time_stamp();
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  bool grant(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& access) {
    access.allow_read_write();
    access.set_dmi_ptr(bytes_.data());
    access.set_start_address(0);
    access.set_end_address(bytes_.size() - 1);
    return !bytes_.empty();
  }

  const sc_time interval_{3900, sc_core::SC_NS};
  const sc_time refresh_{280, sc_core::SC_NS};
  tilesim::MainMemoryRequest request_;
  std::vector<unsigned char> bytes_;
  sc_time free_;
};

int main(int count, char** words) {
  tilesim::use_main_memory([](const tilesim::MainMemoryRequest& request) {
    auto dram = std::make_unique<RefreshingDram>(request.name.c_str(), request);
    auto* socket = &dram->socket;
    return tilesim::MainMemoryTarget{std::move(dram), socket};
  });
  return tilesim::run_command_line(count, words);
}
