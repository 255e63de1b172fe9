#pragma once

#include <tlm_utils/peq_with_cb_and_phase.h>
#include <tlm_utils/simple_initiator_socket.h>

#include <array>
#include <deque>
#include <optional>

#include "memory/access.hpp"
#include "memory/clock.hpp"
#include "memory/storage.hpp"
#include "sim/runtime/main_memory.hpp"

namespace tilesim::sim {

/// Turns transfers into transactions of TLM-2.0's base protocol, for a user's own main memory.
class TlmMemory : public memory::Memory, tlm::tlm_mm_interface {
 public:
  static constexpr Bytes kLongestBurst = 4 * kKiB;

  TlmMemory(const sc_core::sc_module_name& name, const MainMemoryRequest& request, MainMemoryTarget target,
            const memory::Clock& clock);
  ~TlmMemory() override;

  void transfer(const memory::Access& access) override;
  std::byte* bytes(Bytes address, Bytes length) override;

 private:
  /// How far one call of transfer() has come.
  struct Progress {
    bool writes = false;
    Bytes unawaited = 0;    ///< Sent by b_transport since the thread last waited.
    sc_core::sc_time done;  ///< When those will have moved.
    int outstanding = 0;
    std::string error;
  };
  struct Transaction : tlm::tlm_generic_payload {
    using tlm_generic_payload::tlm_generic_payload;
    std::shared_ptr<Progress> progress;
  };
  /// What the loads or the stores have moved, and for how long any was under way.
  struct Account {
    int active = 0;
    sc_core::sc_time since;
    sc_core::sc_time busy;
    Bytes bytes = 0;
  };

  std::byte* direct_bytes();
  Transaction& prepare(const std::shared_ptr<Progress>& progress, Bytes address, Bytes length);
  void free(tlm::tlm_generic_payload* payload) override;
  /// Returns false if the target asks for a shorter one.
  bool send_blocking(const std::shared_ptr<Progress>& progress, Bytes address, Bytes length);
  void await_blocking(Progress& progress);
  void send_non_blocking(const std::shared_ptr<Progress>& progress, Bytes address, Bytes length);
  tlm::tlm_sync_enum backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                              sc_core::sc_time& delay);
  void reach_phase(tlm::tlm_generic_payload& payload, const tlm::tlm_phase& phase);
  void check_bandwidth(Bytes moved, const sc_core::sc_time& time) const;

  tlm_utils::simple_initiator_socket<TlmMemory> socket_{"socket"};
  tlm_utils::peq_with_cb_and_phase<TlmMemory> phases_;
  MainMemoryRequest request_;
  MainMemoryTarget target_;
  memory::Clock clock_;
  Bytes longest_;
  std::optional<memory::Storage> own_values_;  ///< If the target grants no DMI.
  std::vector<std::byte> scratch_;
  std::deque<Transaction> transactions_;
  std::vector<Transaction*> idle_;
  const tlm::tlm_generic_payload* requesting_ = nullptr;  ///< Between its BEGIN_REQ and END_REQ.
  Index turns_taken_ = 0;
  Index turns_served_ = 0;
  sc_core::sc_event advanced_;
  std::array<Account, 2> accounts_;  ///< Of reads, and of writes.
};

}  // namespace tilesim::sim
