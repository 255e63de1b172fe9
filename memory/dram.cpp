#include "memory/dram.hpp"

#include "memory/dram_standards.hpp"

namespace tilesim::memory {

double DramChannel::serve(double arrival, Index row, Index bursts, bool writes) {
  if (const double now = std::max(arrival, bus_free_); now >= next_refresh_) refresh(now);
  Bank& bank = banks_[row % spec_.banks];
  if (bank.row != row) {
    const double closed = std::max(arrival, bank.closable) + (bank.row == kClosed ? 0 : spec_.precharge);
    last_activation_ = std::max(closed, last_activation_ + spec_.activate_interval);
    bank = {row, last_activation_ + spec_.activate, last_activation_ + spec_.row_active};
  }
  const double turned = bus_free_ + (std::exchange(wrote_last_, writes) != writes ? spec_.turnaround : 0);
  bus_free_ = std::max(turned, std::max(arrival, bank.readable) + spec_.access) +
              static_cast<double>(bursts) * cycles_per_burst_;
  bank.closable =
      std::max(bank.closable, writes ? bus_free_ + spec_.write_recovery : bus_free_ - spec_.access);
  return bus_free_;
}

/// Closes all banks. Refreshes that fell due while the channel was idle have cost nothing.
void DramChannel::refresh(double now) {
  const double due = std::floor(now / spec_.refresh_interval) * spec_.refresh_interval;
  double closable = due;
  for (const Bank& bank : banks_) closable = std::max(closable, bank.closable);
  std::ranges::fill(banks_, Bank{.closable = closable + spec_.precharge + spec_.refresh});
  next_refresh_ = due + spec_.refresh_interval;
}

Dram::Dram(const sc_core::sc_module_name& name, const MainMemorySpec& main, const Clock& clock, Bytes stored)
    : Memory(name),
      spec_(complete_dram(main, clock.hertz())),
      latency_(main.latency),
      clock_(clock),
      storage_(stored) {
  const double cycles_per_burst =
      static_cast<double>(spec_.burst * spec_.channels) / main.bandwidth * clock.hertz();
  channels_.assign(spec_.channels, DramChannel(spec_, cycles_per_burst));
}

void Dram::transfer(const Access& access) {
  const auto now = [&] { return clock_.cycles_in(sc_core::sc_time_stamp()); };
  const auto wait_until = [&](double cycle) { wait(clock_.time_of_fraction(std::max(0.0, cycle - now()))); };
  wait(clock_.time_of(latency_));
  // A load of the same moment goes first, whatever the kernel's order of processes.
  if (access.writes) wait(sc_core::SC_ZERO_TIME);
  double arrival = now();
  double done = arrival;
  double turn_before_done = arrival;
  Bytes queued = 0;
  Index last_burst = -1;
  const Index bursts_in_stripe = spec_.interleave / spec_.burst;
  const Index stripes_in_row = spec_.row / spec_.interleave;
  access.each_run([&](Bytes address, Bytes length) {
    // Runs that share a burst move it once.
    Index burst = address / spec_.burst;
    if (burst == last_burst) ++burst;
    last_burst = (address + length - 1) / spec_.burst;
    while (burst <= last_burst) {
      const Index stripe = burst / bursts_in_stripe;
      const Index bursts = std::min(last_burst + 1, (stripe + 1) * bursts_in_stripe) - burst;
      done = std::max(done, channels_[stripe % spec_.channels].serve(
                                arrival, stripe / spec_.channels / stripes_in_row, bursts, access.writes));
      burst += bursts;
      if ((queued += bursts * spec_.burst) < kTurnBytes) continue;
      // Two turns are under way, so that the channels do not drain between them.
      wait_until(std::exchange(turn_before_done, done));
      arrival = now();
      queued = 0;
    }
  });
  wait_until(done);
}

}  // namespace tilesim::memory
