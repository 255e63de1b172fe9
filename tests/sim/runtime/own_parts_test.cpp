#include <tlm_utils/peq_with_cb_and_phase.h>
#include <tlm_utils/simple_target_socket.h>

#include <catch2/catch.hpp>
#include <iostream>
#include <sstream>

#include "sim/runtime/fabric.hpp"
#include "sim/runtime/main_memory.hpp"
#include "tests/support/pod.hpp"

namespace tilesim::testing {
namespace {

using sc_core::sc_time;

/// Like DRAMSys: it times bursts of 64 bytes in the non-blocking protocol, answers b_transport after a fixed
/// delay, and stores nothing.
class BurstTarget : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<BurstTarget> socket{"socket"};

  BurstTarget(const sc_core::sc_module_name& name, const MainMemoryRequest& request, bool refuses_long)
      : sc_module(name), burst_(64 / request.bandwidth, sc_core::SC_SEC), refuses_long_(refuses_long) {
    socket.register_b_transport(this, &BurstTarget::block);
    socket.register_nb_transport_fw(this, &BurstTarget::forward);
  }

 private:
  void block(tlm::tlm_generic_payload& payload, sc_time& delay) {
    const bool is_refused = refuses_long_ && payload.get_data_length() > 64;
    payload.set_response_status(is_refused ? tlm::TLM_BURST_ERROR_RESPONSE : tlm::TLM_OK_RESPONSE);
    if (!is_refused) delay += sc_time(50, sc_core::SC_NS);
  }

  tlm::tlm_sync_enum forward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase, sc_time& delay) {
    if (phase != tlm::BEGIN_REQ) return tlm::TLM_COMPLETED;
    const bool is_legal = payload.get_data_length() == 64 && payload.get_address() % 64 == 0 &&
                          payload.has_mm() && sc_core::sc_time_stamp() + delay >= accepts_;
    payload.set_response_status(is_legal ? tlm::TLM_OK_RESPONSE : tlm::TLM_GENERIC_ERROR_RESPONSE);
    accepts_ = sc_core::sc_time_stamp() + delay + 2 * burst_;
    phases_.notify(payload, tlm::END_REQ, delay + 2 * burst_);
    phases_.notify(payload, tlm::BEGIN_RESP, delay + 20 * burst_);
    return tlm::TLM_ACCEPTED;
  }

  void answer(tlm::tlm_generic_payload& payload, const tlm::tlm_phase& due) {
    tlm::tlm_phase phase = due;
    sc_time delay;
    socket->nb_transport_bw(payload, phase, delay);
  }

  sc_time burst_;
  bool refuses_long_;
  sc_time accepts_;
  tlm_utils::peq_with_cb_and_phase<BurstTarget> phases_{this, &BurstTarget::answer};
};

struct OwnParts {
  ~OwnParts() {
    use_main_memory({});
    use_fabric({});
  }

  static void use_target(bool refuses_long, int outstanding, int burst_bytes) {
    use_main_memory([=](const MainMemoryRequest& request) {
      auto target = std::make_unique<BurstTarget>(request.name.c_str(), request, refuses_long);
      auto* socket = &target->socket;
      return MainMemoryTarget{std::move(target), socket, outstanding, burst_bytes};
    });
  }

  static sim::JobResult run_dense(const Settings& settings = {}) {
    sim::Job job = yaml_job("inputs: {x: {shape: [8, 512]}}\nlayers: [{name: y, op: dense, units: 512}]\n",
                            "hexagon-v75", settings);
    job.request.fetches = {"y"};
    job.session.values = true;
    return run_job(std::move(job));
  }
};

/// Takes a cycle for each byte that reaches a receiver, and counts those.
class SlowFabric : public Fabric {
 public:
  SlowFabric(const sc_core::sc_module_name& name, const FabricRequest& request, Bytes* received)
      : Fabric(name), cycle_(request.cycle), received_(received) {}

  void carry(const std::vector<Message>& messages) override {
    if (received_ == nullptr) wait(never_);
    for (const Message& message : messages) {
      *received_ += message.bytes * std::ssize(message.to);
      wait(cycle_ * static_cast<double>(message.bytes * std::ssize(message.to)));
    }
  }

 private:
  sc_time cycle_;
  Bytes* received_;
  sc_core::sc_event never_;
};

}  // namespace

TEST_CASE_METHOD(OwnParts, "a main memory with no DMI and short bursts keeps the values") {
  const sim::JobResult ours = run_dense();
  const double at_full_rate = static_cast<double>(ours.report.traffic.main_bytes) / 60e9;
  const bool blocks = GENERATE(false, true);
  blocks ? use_target(true, 0, 0) : use_target(false, 16, 64);
  const sim::JobResult theirs = run_dense();
  CHECK(theirs.tensors.values.at("y").doubles() == ours.tensors.values.at("y").doubles());
  CHECK(theirs.report.seconds() >= (blocks ? 1 : 2) * at_full_rate);
  CHECK(theirs.report.seconds() <= ours.report.seconds() + 1.2 * at_full_rate);
}

TEST_CASE_METHOD(OwnParts, "a main memory that beats the stated bandwidth is refused") {
  use_target(false, 0, 0);
  CHECK_THROWS_WITH(
      run_job(yaml_job("inputs: {x: {shape: [1000000]}}\nlayers: [{op: relu}]\n", "hexagon-v75", {})),
      Catch::Contains("beats memory.main.bandwidth"));
  use_target(false, 16, 128);
  CHECK_THROWS_WITH(run_dense(), Catch::Contains("TLM_GENERIC_ERROR_RESPONSE"));
  use_target(false, 16, 48);
  CHECK_THROWS_WITH(run_dense(), Catch::Contains("burst_bytes"));
}

TEST_CASE_METHOD(OwnParts, "a user's fabric gets every message, and gives the time") {
  const Settings four_tiles{{"arch.tiles.count", "4"}};
  const sim::JobResult ours = run_dense(four_tiles);
  Bytes received = 0;
  use_fabric([&](const FabricRequest& request) {
    return std::make_unique<SlowFabric>(request.name.c_str(), request, &received);
  });
  const sim::JobResult theirs = run_dense(four_tiles);
  CHECK(theirs.tensors.values.at("y").doubles() == ours.tensors.values.at("y").doubles());
  CHECK(received >= theirs.report.traffic.main_bytes + theirs.report.traffic.exchange_bytes);
  CHECK(theirs.report.cycles.total() > 512 * 512 * 4);

  received = 0;
  const traces::Report gather =
      run_job(yaml_job("layers: [{name: y, op: traffic, pattern: gather, tiles: 5, bytes: 100}]\n", "ipu-mk2",
                       {}))
          .report;
  CHECK(received == 400);
  CHECK(gather.cycles[traces::Activity::Exchange] == 400);
}

TEST_CASE_METHOD(OwnParts, "a fabric that stalls is an error, and its warnings are shown") {
  use_fabric([](const FabricRequest& request) {
    SC_REPORT_WARNING("own fabric", "no credits");
    return std::make_unique<SlowFabric>(request.name.c_str(), request, nullptr);
  });
  const std::ostringstream shown;
  std::streambuf* const terminal = std::cerr.rdbuf(shown.rdbuf());
  CHECK_THROWS_WITH(run_dense(), Catch::Contains("stalled"));
  std::cerr.rdbuf(terminal);
  CHECK_THAT(shown.str(), Catch::Contains("no credits"));
}

}  // namespace tilesim::testing
