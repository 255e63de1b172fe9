// libFuzzer's entry points; TILESIM_FUZZ_TARGET chooses the readers. Any failure but an InputError is a
// finding.
#include <cstdlib>
#include <filesystem>
#include <functional>

#include "base/file.hpp"
#include "base/suggest.hpp"
#include "base/words.hpp"
#include "compiler/executable.hpp"
#include "compiler/summary.hpp"
#include "frontends/formats/load.hpp"
#include "frontends/huggingface/safetensors.hpp"
#include "frontends/tensorflow/checkpoint.hpp"
#include "sim/config/architecture.hpp"
#include "sim/explore/sweep.hpp"
#include "sim/migrate/review.hpp"
#include "sim/runtime/compare_values.hpp"
#include "sim/runtime/evaluate.hpp"
#include "sim/train/data_file.hpp"
#include "tests/fuzz/mutators.hpp"
#include "tests/support/cli.hpp"
#include "traces/comparison.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);  // NOLINT

namespace tilesim::testing {
namespace {

const tiles::Target& default_machine() {
  static const tiles::Target target = sim::load_target(sim::kDefaultPreset, {{"arch.tiles.count", "8"}});
  return target;
}

void read_as_model(const std::string& path) {
  // Planning a large model takes long, and shows nothing that a small one does not.
  constexpr Index kMostCompiledFlops = Index{1} << 26;
  constexpr int kMostCompiledTensors = 2000;
  compiler::Model model = frontends::load_model(
      path, {.target = &default_machine(), .evaluate = sim::evaluate_constant, .open_batch = 2});
  if (compiler::summarize(model.graph).total.flops > kMostCompiledFlops ||
      model.graph.tensor_count() > kMostCompiledTensors)
    return;
  try {
    compiler::compile(std::move(model), default_machine(), {}, false);
  } catch (const FitError&) {
    return;
  }
}

/// With the checkpoint in the folder that TILESIM_FUZZ_VARIABLES names, if it does.
void read_as_saved_model(const std::string& path) {
  const std::filesystem::path variables = std::filesystem::path(path).replace_filename("variables");
  const char* given = std::getenv("TILESIM_FUZZ_VARIABLES");
  if (given != nullptr && !exists(variables)) std::filesystem::copy(given, variables);
  read_as_model(path);
}

void read_as_checkpoint(const std::string& path) {
  const frontends::Checkpoint checkpoint =
      frontends::map_checkpoint(std::filesystem::path(path).parent_path()).value();
  for (const auto& [name, tensor] : checkpoint) {
    tensor.check(Dims(tensor.shape));
    tensor.read();
  }
}

void read_as_architecture(const std::string& path) { sim::load_target(path); }

void read_as_sweep(const std::string& path) { sim::list_rows(sim::read_sweep(path)); }

void read_as_array(const std::string& path) { sim::read_data_file(path); }

void read_as_report(const std::string& path) {
  const traces::Comparison comparison = sim::compare_with_values(path, path);
  traces::comparison_json(comparison);
  traces::comparison_text(comparison, false);
}

void read_as_source(const std::string& path) {
  std::list<sim::Source> sources;
  sources.emplace_back(path, sim::read_source(path));
  for (const auto& fix : sim::review_package(sources).fixes) sim::apply_edits(sources.front(), fix.second);
}

struct Reader {
  std::string file_name;
  std::function<void(const std::string& path)> read;
};

struct FuzzTarget {
  std::vector<Reader> readers;  ///< Each gets every input.
  std::string message_type;     ///< Of a protobuf format.
};

const FuzzTarget& chosen_target() {
  static const std::map<std::string, FuzzTarget> targets{
      {"yaml",
       {{{"model.yaml", read_as_model}, {"arch.yaml", read_as_architecture}, {"sweep.yaml", read_as_sweep}}}},
      {"data", {{{"rows", read_as_array}, {"ops.cpp", read_as_source}, {"report.json", read_as_report}}}},
      {"onnx", {{{"model.onnx", read_as_model}}, "onnx.ModelProto"}},
      {"graphdef",
       {{{"graph.pb", read_as_model}, {"graph.pbtxt", read_as_model}, {"events.out.tfevents", read_as_model}},
        "tilesim.graphdef.Graph"}},
      {"saved-model",
       {{{"saved_model.pb", read_as_saved_model}, {"variables.index", frontends::read_checkpoint_index}},
        "tilesim.graphdef.SavedModel"}},
      {"keras-saved", {{{"model.keras", read_as_model}}}},
      {"keras", {{{"model.json", read_as_model}}}},
      {"huggingface", {{{"config.json", read_as_model}}}},
      {"safetensors",
       {{{"model.safetensors", read_as_checkpoint},
         {"shards/model.safetensors.index.json", read_as_checkpoint}}}}};
  const char* variable = std::getenv("TILESIM_FUZZ_TARGET");
  const std::string name = variable != nullptr ? variable : "";
  if (!targets.contains(name)) refuse_unknown("TILESIM_FUZZ_TARGET", name, keys_of(targets));
  return targets.at(name);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const TempFolder folder;
  default_machine();  // If it cannot be read, that must not pass for a refusal of the input.
  for (const Reader& reader : chosen_target().readers) {
    try {
      reader.read(folder.write(reader.file_name, {data, size}));
    } catch (const InputError&) {
      continue;
    }
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(data), size, room);
  const std::string& type = chosen_target().message_type;
  const auto message = type.empty() ? std::nullopt : mutate_message(type, {data, size}, random);
  return (message ? *message : mutate_text({data, size}, random)).copy(data, room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tilesim::testing
