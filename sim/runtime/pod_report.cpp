#include "sim/runtime/pod_report.hpp"

#include "exchange/topology.hpp"

namespace tilesim::sim {
namespace {

/// Nothing for a step that is not the host's.
std::optional<Bytes> host_bytes_of(const tiles::Program& program, const tiles::Step& step) {
  if (const auto* read = std::get_if<tiles::HostRead>(&step.action)) return read->type.bytes();
  const auto* write = std::get_if<tiles::HostWrite>(&step.action);
  if (write == nullptr) return std::nullopt;
  const tiles::Variable& variable = program.variables[write->variable];
  return bytes_of(variable.dtype, variable.mapping.shape().product());
}

void describe_host_link(const tiles::Program& program, const tiles::Target& target, traces::Report& report) {
  const exchange::Wire& wire = target.links.host;
  const std::vector<Index> runs = count_runs(program);
  double seconds = 0;
  for (std::size_t step = 0; step < runs.size(); ++step) {
    const std::optional<Bytes> bytes = host_bytes_of(program, program.steps[step]);
    if (!bytes) continue;
    report.traffic.host_bytes += *bytes * runs[step];
    if (wire.bandwidth == 0) continue;
    seconds += static_cast<double>(runs[step]) * (static_cast<double>(wire.latency) / target.clock +
                                                  static_cast<double>(*bytes) / wire.bandwidth);
  }
  report.host_seconds = std::max(report.host_seconds, seconds);
}

}  // namespace

void describe_pod(const compiler::Executable& executable, traces::Report& report) {
  const tiles::Target& target = executable.target;
  const graph::PlanOptions& plan = executable.model.plan;
  report.replicas = plan.replicas;
  report.tensor_parallel = plan.tensor_parallel;
  report.context_parallel = plan.context_parallel;
  report.expert_parallel = plan.expert_parallel;
  report.stages = static_cast<int>(executable.stages.size());
  report.chips = plan.chips();
  report.peak_flops_per_second *= report.chips;
  if (const int idle = target.chips - report.chips; idle > 0) {
    const int times = target.chips / report.chips;
    report.notes.push_back(
        fmt::format("{} of the {} chips are unused{}; 'tilesim plan --chips {}' finds the best plan for all",
                    idle, target.chips,
                    times > 1 ? fmt::format(": plan.tensor_parallel={} would share each step among them, and "
                                            "plan.replicas={} run more samples",
                                            plan.tensor_parallel * times, plan.replicas * times)
                              : "",
                    target.chips));
  }
  if (report.chips > 1)
    report.topology = exchange::Topology(target.links, std::max(report.chips, target.chips)).name();
  for (const compiler::Stage& stage : executable.stages)
    describe_host_link(stage.loaded.program, target, report);

  const auto multiply = [](std::initializer_list<Index*> totals, int count) {
    for (Index* total : totals) *total = checked_mul(*total, count);
  };
  traces::TrafficReport& traffic = report.traffic;
  multiply({&report.samples, &report.tokens}, plan.replicas);
  report.flops *= plan.replicas;
  multiply({&traffic.exchange_bytes, &traffic.main_bytes, &traffic.host_bytes, &traffic.shared_bytes,
            &traffic.hop_bytes},
           plan.copies());
  for (traces::LayerReport& layer : report.layers) {
    multiply({&layer.flops}, plan.replicas);
    multiply({&layer.exchange_bytes, &layer.main_bytes}, plan.copies());
  }
}

std::vector<traces::CollectiveReport> describe_collectives(const compiler::Executable& executable,
                                                           const traces::Report& report) {
  std::vector<traces::CollectiveReport> collectives;
  auto timed = report.steps.begin();
  for (const compiler::Stage& stage : executable.stages) {
    std::map<int, std::size_t> of_node;
    for (const tiles::CollectivePlan& plan : stage.loaded.program.collectives) {
      of_node[plan.node] = collectives.size();
      collectives.push_back(
          {"", plan.op, plan.algorithm, plan.members, plan.bytes, plan.rounds, plan.busiest_link_bytes});
    }
    for (const tiles::Step& step : stage.loaded.program.steps) {
      const traces::StepReport& own = *timed++;
      if (!of_node.contains(step.node)) continue;
      traces::CollectiveReport& collective = collectives[of_node[step.node]];
      collective.cycles += executable.target.links.engine && collective.op != "collective_permute"
                               ? own.engine_cycles
                               : own.cycles;
      if (collective.runs > 0) continue;
      collective.runs = own.runs;
      collective.name = step.layer < 0 ? "gradients" : report.layers[step.layer].name;
    }
  }
  for (traces::CollectiveReport& collective : collectives)
    collective.cycles /= std::max<Index>(1, collective.runs);
  return collectives;
}

}  // namespace tilesim::sim
