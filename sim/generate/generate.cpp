#include "sim/generate/generate.hpp"

#include <cmath>
#include <numeric>

#include "compiler/executable.hpp"
#include "frontends/npy.hpp"
#include "sim/generate/greedy.hpp"

namespace tilesim::sim {
namespace {

using traces::Generation;

/// What adds up over the steps.
struct StepCost {
  double seconds = 0;
  double flops = 0;
  traces::Estimates estimates;
};

Bytes state_bytes(const graph::Graph& graph) {
  Bytes bytes = 0;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.info(id).role == graph::Role::State) bytes += graph.info(id).type.bytes();
  }
  return bytes;
}

traces::GenerationMemory resident_memory(const compiler::Executable& executable) {
  traces::GenerationMemory fullest;
  for (const compiler::Stage& stage : executable.stages) {
    traces::GenerationMemory own;
    for (const auto& resident : stage.residents) {
      const graph::TensorInfo& tensor = executable.model.graph.info(resident.first);
      (tensor.role == graph::Role::State ? own.cache : own.weights) += tensor.type.bytes();
    }
    if (own.weights + own.cache > fullest.weights + fullest.cache) fullest = own;
  }
  return fullest;
}

/// Simulates steps, and sums them.
class GenerationTimer {
 public:
  GenerationTimer(JobSpec spec, Generation& generation) : spec_(std::move(spec)), generation_(generation) {}

  void run(bool every_step) {
    const Index first = generation_.prompt + 1;
    const Index last = generation_.prompt + generation_.new_tokens - 1;
    // The longest context goes first, as it is the one that may be refused.
    if (last >= first) simulate(last);
    simulate(generation_.prompt);
    for (Index context = first; context < last && (every_step || context == first); ++context)
      simulate(context);
    if (!every_step && generation_.last.memory.fits) refine(first, last);
    add_up();
  }

 private:
  void simulate(Index context) {
    JobSpec spec = spec_;
    spec.settings["model.tokens"] = std::to_string(context == generation_.prompt ? context : 1);
    spec.settings["model.context"] = std::to_string(context);
    if (spec_.request.progress) {
      spec.request.progress = [&](const std::string& /*task*/, double done) {
        spec_.request.progress(fmt::format("a context of {}", context), done);
      };
    }
    Job job = load_job(spec);
    const Bytes cache = checked_mul(state_bytes(job.model.graph), job.model.plan.replicas);
    compiler::Executable executable = compiler::compile(std::move(job.model), job.target, job.request, false);
    const traces::GenerationMemory held = resident_memory(executable);
    Session session(std::move(executable), job.session);
    session.step();
    const traces::Report& report = session.report();

    traces::GenerationMemory& memory = generation_.memory;
    if (costs_.empty()) {
      generation_.cache_bytes = cache;
      memory = held;
    }
    const Bytes peak = report.memory.peak_main_bytes + report.memory.peak_total_bytes;
    memory.activations = std::max(memory.activations, peak - held.weights - held.cache);
    if (costs_.empty() || (generation_.last.memory.fits && !report.memory.fits)) {
      generation_.last = report;
      generation_.last.settings = spec_.settings;
    }
    costs_[context] = {report.seconds(), static_cast<double>(report.flops), report.findings.estimates};
  }

  /// Halves the stretch that is least certain, until the middles have lain near enough to the lines.
  void refine(Index first, Index last) {
    constexpr double kTolerance = 0.002;
    constexpr std::size_t kMostSteps = 34;
    if (last - first < 2) return;
    const double allowed = kTolerance * costs_.at(last).seconds * static_cast<double>(last - first);
    std::multimap<double, std::pair<Index, Index>, std::greater<>> doubts{{2 * allowed, {first, last}}};
    const auto add_doubt = [](double sum, const auto& entry) { return sum + entry.first; };
    while (costs_.size() < kMostSteps &&
           std::accumulate(doubts.begin(), doubts.end(), 0.0, add_doubt) > allowed) {
      const auto [from, to] = doubts.extract(doubts.begin()).mapped();
      const Index middle = std::midpoint(from, to);
      simulate(middle);
      const double before = costs_.at(from).seconds;
      const double after = costs_.at(to).seconds;
      const double line =
          std::lerp(before, after, static_cast<double>(middle - from) / static_cast<double>(to - from));
      const double miss = std::abs(costs_.at(middle).seconds - line);
      for (const auto& half : {std::pair(from, middle), std::pair(middle, to)}) {
        const Index between = half.second - half.first - 1;
        if (between > 0) doubts.emplace(miss * static_cast<double>(between) / 2, half);
      }
    }
  }

  /// Each simulated step also stands for half of those between it and its neighbours.
  void add_up() {
    generation_.estimates.area_parts = generation_.last.findings.estimates.area_parts;
    for (auto step = costs_.begin(); step != costs_.end(); ++step) {
      const auto& [context, cost] = *step;
      const Index before = step == costs_.begin() ? context - 1 : std::prev(step)->first;
      const Index after = std::next(step) == costs_.end() ? context + 1 : std::next(step)->first;
      const double weight = static_cast<double>(after - before) / 2;
      generation_.simulated.push_back({context, cost.seconds});
      generation_.seconds += weight * cost.seconds;
      generation_.flops += weight * cost.flops;
      for (std::size_t part = 0; part < cost.estimates.energy_parts.size(); ++part)
        generation_.estimates.energy_parts[part] += weight * cost.estimates.energy_parts[part];
    }
  }

  JobSpec spec_;
  Generation& generation_;
  std::map<Index, StepCost> costs_;  ///< By context.
};

/// Takes the prompt out of the feeds, and lets it set the batch.
std::optional<memory::HostTensor> take_prompt(JobSpec& spec, const compiler::Model& model) {
  const std::map<std::string, std::string> feeds = std::exchange(spec.feed_files, {});
  if (feeds.empty()) return std::nullopt;
  const auto& [name, path] = *feeds.begin();
  const auto own = model.graph.names().find(name);
  const bool is_input =
      own != model.graph.names().end() && model.graph.info(own->second).role == graph::Role::Input;
  if (feeds.size() > 1 || (name != "input_ids" && !is_input))
    refuse("generate takes one feed, the prompt: --feed input_ids=FILE");
  memory::HostTensor prompt = frontends::read_npy(path);
  const Index replicas = model.plan.replicas;
  if (prompt.shape.size() == 1) prompt.shape = prompt.shape.inserted(0, 1);
  if (prompt.elements() == 0 || prompt.shape.size() != (replicas > 1 ? 3 : 2) ||
      (replicas > 1 && prompt.shape[0] != replicas)) {
    refuse("{}: a prompt is [{}sequences, tokens], not {}", path,
           replicas > 1 ? fmt::format("{} replicas, ", replicas) : "", to_string(prompt.shape));
  }
  spec.batch = ceil_div(prompt.shape[prompt.shape.size() - 2], model.plan.micro_batches);
  return prompt;
}

compiler::Model decoder_of(JobSpec spec) {
  for (const char* key : {"model.tokens", "model.context"}) {
    if (spec.settings.contains(key))
      refuse("--set {}: generate sets it for each step, from --prompt and --new", key);
  }
  spec.feed_files.clear();
  compiler::Model model = load_job(spec).model;
  if (std::ranges::count(model.parameters, "tokens") == 0 ||
      std::ranges::count(model.parameters, "context") == 0)
    refuse("{}: generate needs a model with the parameters tokens and context", spec.model);
  if (model.training) refuse("{}: a model that trains generates nothing", spec.model);
  return model;
}

}  // namespace

Generation generate(const GenerateSpec& spec) {
  JobSpec job = spec.job;
  const std::optional<memory::HostTensor> prompt = take_prompt(job, decoder_of(job));
  if (prompt.has_value() == (spec.prompt > 0))
    refuse("generate needs either --prompt N or --feed input_ids=FILE");
  Generation generation{.prompt = prompt ? prompt->shape.back() : spec.prompt, .new_tokens = spec.new_tokens};
  if (spec.new_tokens < 1 || generation.prompt > kMostGeneratedTokens - spec.new_tokens)
    refuse("generate needs a new token, and takes at most {} with the prompt's", kMostGeneratedTokens);
  GenerationTimer(job, generation).run(spec.every_step);
  if (prompt && generation.last.memory.fits) generation.tokens = greedy_tokens(job, *prompt, spec.new_tokens);
  return generation;
}

}  // namespace tilesim::sim
