#include "memory/dma.hpp"

namespace tilesim::memory {

Dma::Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, const Clock& clock, bool crosses,
         sc_core::sc_trace_file* waveform)
    : sc_module(name), spec_(spec), clock_(clock) {
  if (waveform != nullptr) {
    channels_[0].gauge.emplace("loads", waveform);
    channels_[1].gauge.emplace("stores", waveform);
  }
  // Landing runs the copier, which needs more than SystemC's small default stack.
  constexpr std::size_t kStackBytes = kMiB;
  SC_THREAD(serve_loads);
  set_stack_size(kStackBytes);
  SC_THREAD(serve_stores);
  set_stack_size(kStackBytes);
  if (!crosses) return;
  SC_THREAD(cross_with_loads);
  SC_THREAD(cross_with_stores);
}

void Dma::start(DmaJob job) {
  Channel& channel = channels_[job.access.writes ? 1 : 0];
  channel.queue.push_back({std::move(job), clock_.now() + spec_.setup});
  channel.arrival.notify();
}

void Dma::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Dma::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const sc_core::sc_unwind_exception&) {
    throw;
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Dma::serve(Channel& channel) {
  while (!failure_) {
    while (channel.queue.empty()) wait(channel.arrival);
    // It stays in the queue, which outlives this thread's stack.
    DmaJob& job = channel.queue.front().job;
    const Cycles ready = channel.queue.front().ready;
    if (channel.gauge) {
      channel.gauge->begin(clock_.time_of(std::max<Cycles>(0, ready - clock_.now()) + job.latency),
                           clock_.time_of_fraction(job.moving));
    }
    clock_.wait_until(ready);
    const Cycles began = clock_.now();
    if ((channel.crossing = std::move(job.cross))) channel.crossing_changed.notify();
    attempt([&] {
      job.memory->transfer(job.access);
      while (channel.crossing) wait(channel.crossing_changed);
      if (!failure_) job.land(began);
    });
    if (channel.gauge) channel.gauge->end();
    channel.queue.pop_front();
    progress_.notify();
  }
}

void Dma::cross(Channel& channel) {
  for (;;) {
    while (!channel.crossing) wait(channel.crossing_changed);
    attempt(channel.crossing);
    channel.crossing = nullptr;
    channel.crossing_changed.notify();
  }
}

}  // namespace tilesim::memory
