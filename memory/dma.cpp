#include "memory/dma.hpp"

namespace tilesim::memory {
namespace {

/// Loads and stores take turns at the memory in transactions of this size.
constexpr Bytes kTransactionBytes = 256 * kKiB;

}  // namespace

Dma::Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, const Clock& clock, bool values)
    : sc_module(name), spec_(spec), clock_(clock), values_(values) {
  // Landing runs the copier, which needs more than SystemC's small default stack.
  constexpr std::size_t kStackBytes = kMiB;
  SC_THREAD(serve_loads);
  set_stack_size(kStackBytes);
  SC_THREAD(serve_stores);
  set_stack_size(kStackBytes);
}

void Dma::start(DmaJob job) {
  Channel& channel = channels_[job.to_main ? 1 : 0];
  channel.queue.push_back({std::move(job), clock_.now() + spec_.setup});
  channel.arrival.notify();
}

void Dma::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

std::byte* Dma::main_bytes(Bytes address, Bytes length) {
  tlm::tlm_generic_payload payload;
  payload.set_address(address);
  tlm::tlm_dmi access;
  const bool granted = socket->get_direct_mem_ptr(payload, access) && access.is_read_write_allowed();
  if (!granted || static_cast<sc_dt::uint64>(address + length - 1) > access.get_end_address()) {
    refuse("values need direct access (DMI) to bytes {} to {} of main memory, and its TLM target grants none",
           address, address + length);
  }
  return reinterpret_cast<std::byte*>(access.get_dmi_ptr()) + (address - access.get_start_address());
}

void Dma::serve(Channel& channel) {
  while (!failure_) {
    while (channel.queue.empty()) wait(channel.arrival);
    const Queued next = std::move(channel.queue.front());
    channel.queue.pop_front();
    clock_.wait_until(next.ready);
    const Cycles began = clock_.now();
    try {
      move(next.job);
      next.job.land(began);
    } catch (const sc_core::sc_unwind_exception&) {
      throw;
    } catch (...) {
      failure_ = std::current_exception();
    }
    progress_.notify();
  }
}

void Dma::move(const DmaJob& job) {
  if (!values_) scratch_.resize(kTransactionBytes);
  Bytes offset = 0;
  for (Bytes left = job.bytes; left > 0;) {
    const Bytes length = std::min({left, kTransactionBytes, job.region - offset});
    // The transaction only takes the time. Its data is the memory's own, since the values move when the job
    // lands.
    std::byte* data = values_ ? main_bytes(job.address + offset, length) : scratch_.data();
    tlm::tlm_generic_payload payload;
    payload.set_command(job.to_main ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
    payload.set_address(job.address + offset);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(data));
    payload.set_data_length(length);
    payload.set_streaming_width(length);
    // A load of the same moment goes first, whatever the kernel's order of processes.
    if (job.to_main) wait(sc_core::SC_ZERO_TIME);
    sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
    socket->b_transport(payload, delay);
    if (payload.is_response_error()) {
      refuse("main memory answered {} at address {}", payload.get_response_string(), payload.get_address());
    }
    wait(delay);
    left -= length;
    offset = (offset + length) % job.region;
  }
}

}  // namespace tilesim::memory
