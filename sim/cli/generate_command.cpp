#include "sim/cli/progress.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/generate/generate.hpp"
#include "traces/html/page.hpp"
#include "traces/writers.hpp"

namespace tilesim::sim {
namespace {

int generate_tokens(const Arguments& arguments, const Console& console) {
  if (!arguments.has("new")) refuse("generate needs --new N, the tokens that it adds to each sequence");
  GenerateSpec spec{read_job_spec(arguments), arguments.integer("prompt", 0, 1),
                    arguments.integer("new", 1, 1), arguments.has("every-step")};
  traces::OutputFolder folder = open_folder(output_path(arguments), arguments, console);
  ProgressBar bar(console);
  spec.job.request.progress = bar.over_attempts();
  const traces::Generation generation = generate(spec);
  bar.clear();
  traces::add_generation_files(generation, folder);
  folder.commit();
  for (const std::string& note : generation.last.notes) console.tell("note: " + note);
  print_result(traces::generation_json(generation), traces::generation_text(generation),
               "report.html is in " + output_path(arguments), arguments, console);
  if (generation.last.memory.fits) return kExitDone;
  console.tell(traces::overflow_text(generation.last));
  return kExitDoesNotFit;
}

const RegisterCommand kGenerateCommand({
    .name = "generate",
    .operands = "MODEL",
    .summary = "Time a language model's first token and each later one.",
    .option_groups = {{{"prompt", "N", "the tokens of each sequence's prompt"},
                       {"new", "N", "the tokens to add to each sequence"},
                       {"feed", "input_ids=FILE.npy",
                        "the prompt itself; the greedy tokens are then computed", true},
                       {"every-step", "", "simulate every decode step, and interpolate none"},
                       {"weights", "DIR", "use the weights that `train` saved"},
                       {"seed", "N", "for the weights that the model does not store; default 0"}},
                      machine_options(),
                      folder_options(),
                      json_options(),
                      model_options()},
    .run = generate_tokens,
});

}  // namespace
}  // namespace tilesim::sim
