#include "sim/runtime/tlm_memory.hpp"

#include <bit>

namespace tilesim::sim {

using sc_core::sc_time;
using sc_core::sc_time_stamp;
using sc_core::SC_ZERO_TIME;

TlmMemory::TlmMemory(const sc_core::sc_module_name& name, const MainMemoryRequest& request,
                     MainMemoryTarget target, const memory::Clock& clock)
    : Memory(name),
      phases_(this, &TlmMemory::reach_phase),
      request_(request),
      target_(std::move(target)),
      clock_(clock),
      longest_(target_.burst_bytes > 0 ? target_.burst_bytes : memory::kTurnBytes),
      scratch_(memory::kTurnBytes) {
  if (target_.socket == nullptr) refuse("the function given to use_main_memory() returned no socket");
  if (target_.outstanding < 0)
    refuse("a main memory's `outstanding` may not be negative, and is {}", target_.outstanding);
  if (const int burst = target_.burst_bytes;
      burst != 0 &&
      (burst < 0 || burst > kLongestBurst || !std::has_single_bit(static_cast<unsigned>(burst))))
    refuse("a main memory's `burst_bytes` must be 0 or a power of two up to {}, and is {}", kLongestBurst,
           burst);
  socket_.register_nb_transport_bw(this, &TlmMemory::backward);
  socket_.bind(*target_.socket);
}

// The target may still hold transactions.
TlmMemory::~TlmMemory() { target_.module.reset(); }

std::byte* TlmMemory::direct_bytes() {
  if (request_.stored_bytes == 0 || own_values_) return nullptr;
  tlm::tlm_generic_payload payload;
  tlm::tlm_dmi access;
  if (socket_->get_direct_mem_ptr(payload, access) && access.is_read_write_allowed() &&
      access.get_start_address() == 0 &&
      access.get_end_address() >= static_cast<sc_dt::uint64>(request_.stored_bytes - 1))
    return reinterpret_cast<std::byte*>(access.get_dmi_ptr());
  own_values_.emplace(request_.stored_bytes);
  return nullptr;
}

std::byte* TlmMemory::bytes(Bytes address, Bytes length) {
  std::byte* direct = direct_bytes();
  return direct != nullptr ? direct + address : own_values_.value().at(address, length);
}

TlmMemory::Transaction& TlmMemory::prepare(const std::shared_ptr<Progress>& progress, Bytes address,
                                           Bytes length) {
  if (idle_.empty()) idle_.push_back(&transactions_.emplace_back(static_cast<tlm::tlm_mm_interface*>(this)));
  Transaction& payload = *idle_.back();
  idle_.pop_back();
  payload.acquire();
  payload.progress = progress;
  payload.set_command(progress->writes ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  payload.set_address(address);
  // A transaction only takes the time, so it must leave the target's values as they are.
  std::byte* direct = direct_bytes();
  payload.set_data_ptr(
      reinterpret_cast<unsigned char*>(direct != nullptr ? direct + address : scratch_.data()));
  payload.set_data_length(length);
  payload.set_streaming_width(length);
  payload.set_dmi_allowed(false);
  payload.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  return payload;
}

void TlmMemory::free(tlm::tlm_generic_payload* payload) {
  payload->reset();
  idle_.push_back(static_cast<Transaction*>(payload));
}

namespace {

std::string error_of(const tlm::tlm_generic_payload& payload) {
  if (payload.is_response_ok()) return {};
  return fmt::format("main memory answered {} to {} bytes at address {}", payload.get_response_string(),
                     payload.get_data_length(), payload.get_address());
}

}  // namespace

bool TlmMemory::send_blocking(const std::shared_ptr<Progress>& progress, Bytes address, Bytes length) {
  // A load of the same moment goes first, whatever the kernel's order of processes.
  if (progress->writes && progress->unawaited == 0) wait(SC_ZERO_TIME);
  Transaction& payload = prepare(progress, address, length);
  // Short runs do not wait for each other's answers: they are sent at the stated bandwidth.
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the kernel's time moves on.
  const sc_time sent = sc_time_stamp();
  sc_time delay = clock_.time_to_move(progress->unawaited, request_.bandwidth);
  socket_->b_transport(payload, delay);
  const bool is_too_long = payload.get_response_status() == tlm::TLM_BURST_ERROR_RESPONSE && length > 1 &&
                           target_.burst_bytes == 0;
  if (!is_too_long) progress->error = error_of(payload);
  payload.release();
  if (is_too_long) return false;
  progress->done = std::max(progress->done, sc_time_stamp() + delay);
  progress->unawaited += length;
  if (progress->unawaited >= memory::kTurnBytes || sc_time_stamp() > sent) await_blocking(*progress);
  return true;
}

void TlmMemory::await_blocking(Progress& progress) {
  if (progress.done > sc_time_stamp()) wait(progress.done - sc_time_stamp());
  progress.unawaited = 0;
}

void TlmMemory::send_non_blocking(const std::shared_ptr<Progress>& progress, Bytes address, Bytes length) {
  while (progress->outstanding >= target_.outstanding) wait(advanced_);
  // The base protocol allows one request at a time. They go in the order in which they became ready.
  const Index turn = turns_taken_++;
  while (requesting_ != nullptr || turns_served_ != turn) wait(advanced_);
  ++turns_served_;
  Transaction& payload = prepare(progress, address, length);
  requesting_ = &payload;
  ++progress->outstanding;
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  sc_time delay = SC_ZERO_TIME;
  const tlm::tlm_sync_enum answer = socket_->nb_transport_fw(payload, phase, delay);
  if (answer != tlm::TLM_ACCEPTED)
    phases_.notify(payload, answer == tlm::TLM_COMPLETED ? tlm::tlm_phase(tlm::END_RESP) : phase, delay);
}

tlm::tlm_sync_enum TlmMemory::backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                       sc_time& delay) {
  phases_.notify(payload, phase, delay);
  return tlm::TLM_ACCEPTED;
}

void TlmMemory::reach_phase(tlm::tlm_generic_payload& payload, const tlm::tlm_phase& phase) {
  const bool is_answered = phase == tlm::BEGIN_RESP || phase == tlm::END_RESP;
  if (!is_answered && phase != tlm::END_REQ) return;
  if (requesting_ == &payload) requesting_ = nullptr;
  advanced_.notify();
  if (!is_answered) return;
  Progress& progress = *static_cast<Transaction&>(payload).progress;
  if (progress.error.empty()) progress.error = error_of(payload);
  --progress.outstanding;
  if (phase == tlm::BEGIN_RESP) {
    tlm::tlm_phase end = tlm::END_RESP;
    sc_time delay = SC_ZERO_TIME;
    socket_->nb_transport_fw(payload, end, delay);
  }
  payload.release();
}

void TlmMemory::transfer(const memory::Access& access) {
  Account& account = accounts_[access.writes ? 1 : 0];
  if (account.active++ == 0) account.since = sc_time_stamp();
  const auto progress = std::make_shared<Progress>(Progress{access.writes});
  const Bytes grain = std::max(1, target_.burst_bytes);
  Bytes moved = 0;
  Bytes last_end = -1;
  access.each_run([&](Bytes address, Bytes length) {
    const Bytes end = round_up(address + length, grain);
    address -= address % grain;
    // Runs that share a burst move it once.
    if (target_.burst_bytes > 0 && address + grain == last_end) address = last_end;
    last_end = end;
    while (address < end) {
      const Bytes part =
          std::min(end - address, longest_ < memory::kTurnBytes ? longest_ - address % longest_ : longest_);
      if (target_.outstanding > 0) {
        send_non_blocking(progress, address, part);
      } else if (!send_blocking(progress, address, part)) {
        longest_ = static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(part - 1)));
        continue;
      }
      if (!progress->error.empty()) refuse("{}", progress->error);
      address += part;
      moved += part;
    }
  });
  await_blocking(*progress);
  while (progress->outstanding > 0) wait(advanced_);
  if (!progress->error.empty()) refuse("{}", progress->error);

  account.bytes += moved;
  if (--account.active == 0) {
    account.busy += sc_time_stamp() - account.since;
    check_bandwidth(account.bytes, account.busy);
  }
  check_bandwidth(accounts_[0].bytes + accounts_[1].bytes, sc_time_stamp());
}

void TlmMemory::check_bandwidth(Bytes moved, const sc_time& time) const {
  // Allows for rounding, and for writes that the target buffers.
  constexpr double kSlack = 1.02;
  constexpr Bytes kBuffered = 16 * kKiB;
  const double seconds = clock_.cycles_in(time) / clock_.hertz();
  if (static_cast<double>(moved - kBuffered) <= kSlack * request_.bandwidth * seconds) return;
  refuse(
      "your main memory moved {} bytes in {:.3g} s, which beats memory.main.bandwidth ({:.4g} GB/s). If it "
      "answers "
      "b_transport with a fixed delay, set `outstanding` and `burst_bytes` in its MainMemoryTarget to use "
      "its "
      "non-blocking interface; if it is that fast, raise the key",
      moved, seconds, request_.bandwidth / 1e9);
}

}  // namespace tilesim::sim
