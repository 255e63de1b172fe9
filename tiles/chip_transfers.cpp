// The steps that start transfers by DMA and over links, and wait for them.
#include "tiles/addresses.hpp"
#include "tiles/chip.hpp"
#include "tiles/messages.hpp"

namespace tilesim::tiles {

using traces::Activity;

void Chip::perform(const DmaStart& dma) {
  spend(Activity::Exchange, price().tile_cycles);
  catch_up();
  if (is_dma_idle()) pass_skipped_time();
  const Transfer& first = dma.transfers.front();
  const bool stores = program_.variables[first.destination].space != memory::Space::Tcm;
  Ticket& ticket = tickets_[dma.ticket];
  DmaQueue& queue = dma_queues_[stores ? 1 : 0];
  ++ticket.started;
  queue.started.push_back(clock_.now());
  const DmaTime alone = dma_time(setup_.target, price());
  memory::DmaJob job{&ports_.memory(program_.variables[stores ? first.destination : first.source].space),
                     {stores, price().bus_bytes}};
  job.latency = whole_cycles(alone.latency);
  job.moving = alone.at_memory;
  if (!setup_.is_steady) {
    job.access.each_run = [this, &dma, position = setup_.position](const auto& visit) {
      list_runs(setup_.loaded, dma, position, visit);
    };
  }
  if (setup_.has_carrier) {
    job.cross = [this, &dma, &load = price().crossing, alone] {
      ports_.carrier->carry({load, alone.latency, alone.moving,
                             [&](const auto& take) { list_messages(program_, dma, setup_.target, take); }});
    };
  }
  job.land = [this, &dma, &ticket, &queue, stores, step = step_, position = setup_.position](Cycles began) {
    if (datapath_) datapath_->land(dma, position);
    record(step, stores ? traces::Engine::Stores : traces::Engine::Loads, Activity::Dma, began);
    ++ticket.landed;
    queue.started.pop_front();
    queue.last_landing = clock_.now();
  };
  ports_.dma->start(std::move(job));
}

void Chip::perform(const LinkStart& links) {
  pass_skipped_time();
  if (!links.engine) spend(Activity::Link, links.delay);
  catch_up();
  if (links.engine) {
    if (datapath_) datapath_->begin(*links.engine, setup_.position);
    ++in_flight_[step_].transfers;
    return engine_.start({step_, &links, setup_.position});
  }
  for (const auto* ends : {&links.sends, &links.receives}) {
    for (const LinkEnd& end : *ends) {
      std::optional<exchange::Offer> offer = offer_of(end, ends == &links.sends, step_, setup_.position);
      if (!offer) continue;
      ++in_flight_[step_].transfers;
      ports_.network->offer(std::move(*offer));
    }
  }
}

std::optional<exchange::Offer> Chip::offer_of(const LinkEnd& end, bool sends, int step,
                                              const RunPosition& position) {
  const Index replica = end.replica(position.replica, position.counter(end.depth));
  if (replica < 0) return std::nullopt;
  ++events_;
  const int other = setup_.order.chip(static_cast<int>(replica), end.stage);
  const Transfer& transfer = end.transfer;
  const Bytes bytes =
      sends ? bytes_of(program_.variables[transfer.source].dtype, transfer.view.shape.product())
            : bytes_of(program_.variables[transfer.destination].dtype, transfer.window.elements());
  return exchange::Offer{.sends = sends,
                         .from = sends ? position.chip : other,
                         .to = sends ? other : position.chip,
                         .channel = end.channel,
                         .bytes = bytes,
                         .client = this,
                         .step = step,
                         .traced_step = setup_.sink != nullptr ? setup_.first_step + step : -1,
                         .path = path_,
                         .origin = &end,
                         .weight = position.weight,
                         .skipped = skipped_jointly_.total(),
                         .copy = datapath_ ? datapath_->link_copy(end, sends, position) : nullptr};
}

LinkEngine Chip::make_engine() {
  const auto offer = [this](const LinkEngine::Job& job, const LinkEnd& end, bool sends, int token,
                            Cycles delay) {
    exchange::Offer own = offer_of(end, sends, job.step, job.position).value();
    own.client = &engine_;
    own.step = token;
    own.delay = delay;
    ports_.network->offer(std::move(own));
  };
  const auto finished = [this](const LinkEngine::Job& job) {
    if (datapath_) datapath_->finish(*job.links->engine, job.position);
    engine_cycles_[job.step] += job.position.weight * (clock_.now() - job.began);
    landed(job.step, {});
  };
  return {clock_, offer, finished};
}

void Chip::landed(int step, const traces::CyclesByActivity& path) {
  InFlight& started = in_flight_[step];
  started.path = path;
  if (--started.transfers == 0) all_landed_.notify();
}

void Chip::perform(const Wait& wait) {
  const auto& started = program_.steps[wait.step].action;
  if (const auto* dma = std::get_if<DmaStart>(&started)) return wait_for_dma(tickets_[dma->ticket]);
  pass_skipped_time();
  catch_up();
  wait_for_links(std::get<LinkStart>(started), in_flight_[wait.step]);
  in_flight_.erase(wait.step);
}

void Chip::wait_for_dma(Ticket& ticket) {
  catch_up();
  show(Activity::Dma);
  ticket.awaited = std::min(ticket.awaited + 1, ticket.started);
  while (ticket.landed < ticket.awaited) {
    ports_.dma->check();
    sc_core::wait(ports_.dma->progress());
  }
  spend(Activity::Dma, lag());
}

void Chip::wait_for_links(const LinkStart& links, const InFlight& started) {
  show(Activity::Link);
  while (started.transfers > 0) sc_core::wait(all_landed_);
  const Cycles waited = lag();
  if (waited == 0) return;
  spend(Activity::Link, waited);
  if (links.between_stages) times_.bubble_cycles += waited;
  // The members of a collective are alike, so the chip's own path stands for theirs.
  if (links.engine) return;
  path_ = started.path;
  path_[Activity::Link] += times_.cycles.total() - path().total();
}

}  // namespace tilesim::tiles
