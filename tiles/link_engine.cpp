#include "tiles/link_engine.hpp"

namespace tilesim::tiles {

void LinkEngine::start(Job job) {
  Queue& queue = queues_[job.links->engine->queue];
  queue.jobs.push_back(std::move(job));
  if (queue.jobs.size() == 1) begin_job(queue);
}

void LinkEngine::describe(std::vector<Cycles>& state) const {
  for (const auto& [number, queue] : queues_) {
    state.push_back(std::ssize(queue.jobs));
    if (!queue.jobs.empty()) state.push_back(clock_.now() - queue.jobs.front().began);
  }
}

void LinkEngine::begin_job(Queue& queue) {
  Job& job = queue.jobs.front();
  job.began = clock_.now();
  queue.busy_lanes = job.links->engine->lanes.size();
  queue.lanes.assign(queue.busy_lanes, {});
  for (int lane = 0; lane < std::ssize(queue.lanes); ++lane) begin_turn(queue, lane);
}

void LinkEngine::begin_turn(Queue& queue, int lane) {
  Job& job = queue.jobs.front();
  const EngineWork& work = *job.links->engine;
  Lane& own = queue.lanes[lane];
  const LinkLeg& leg = work.lanes[lane][own.leg];
  job.position.leg_turn = own.turn;
  own.pending = leg.sends.size() + leg.receives.size();
  const int token = work.queue * EngineWork::kMostLanes + lane;
  const Cycles delay = own.leg == 0 && own.turn == 0 ? job.links->delay : 0;
  for (const LinkEnd& end : leg.sends) offer_(job, end, true, token, delay);
  for (const LinkEnd& end : leg.receives) offer_(job, end, false, token, 0);
}

void LinkEngine::landed(int token, const traces::CyclesByActivity& /*path*/) {
  Queue& queue = queues_.at(token / EngineWork::kMostLanes);
  const int lane = token % EngineWork::kMostLanes;
  Lane& own = queue.lanes[lane];
  if (--own.pending > 0) return;
  const std::vector<LinkLeg>& legs = queue.jobs.front().links->engine->lanes[lane];
  if (++own.turn == legs[own.leg].turns) own = {own.leg + 1};
  if (own.leg < legs.size()) return begin_turn(queue, lane);
  if (--queue.busy_lanes > 0) return;
  finished_(queue.jobs.front());
  queue.jobs.pop_front();
  if (!queue.jobs.empty()) begin_job(queue);
}

}  // namespace tilesim::tiles
