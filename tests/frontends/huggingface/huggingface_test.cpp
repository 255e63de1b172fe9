// The folders in cases/ are tiny random models that transformers 5.17 saved, with the values that it
// computed.
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include <filesystem>

#include "base/file.hpp"
#include "frontends/huggingface/safetensors.hpp"
#include "frontends/npy.hpp"
#include "sim/generate/generate.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using nlohmann::json;

const std::string kCases = TILESIM_SOURCE_DIR "/tests/frontends/huggingface/cases/";
const std::string kLlama = TILESIM_SOURCE_DIR "/examples/huggingface/llama-3.1-8b";

std::string text_of(const std::string& path) { return read_file(path, kMiB); }

std::string safetensors(const std::string& header, const std::string& data) {
  std::string length(8, '\0');
  for (std::size_t byte = 0; byte < 4; ++byte) length[byte] = static_cast<char>(header.size() >> (8 * byte));
  return length + header + data;
}

/// A copy of one case's model, to be changed.
struct ModelFolder : TempFolder {
  explicit ModelFolder(const std::string& name, const json& changes = json::object()) {
    json config = json::parse(text_of(kCases + name + "/model/config.json"));
    config.update(changes);
    write("config.json", config.dump());
    write("model.safetensors", text_of(kCases + name + "/model/model.safetensors"));
  }

  void remove_weights() const { std::filesystem::remove(path("model.safetensors")); }
  compiler::Model load(const Settings& settings = {}) const {
    return sim::load_job({.model = path(), .settings = settings}).model;
  }
};

TEST_CASE("Hugging Face models give the values, gradients and tokens of transformers") {
  const std::string name =
      GENERATE("llama_yarn", "llama_yarn_train", "qwen2_window", "qwen3_moe_mixed", "phi3_long",
               "gemma3_caps", "gpt2_inner", "bert_mlm", "bert_mlm_train", "vit_base");
  CAPTURE(name);
  const std::string folder = kCases + name + "/";
  const json stated = json::parse(text_of(folder + "case.json"));
  const auto files = [&](const char* key) { return stated.value(key, std::map<std::string, std::string>()); };
  const sim::JobSpec base{
      .model = folder + stated["model"].get<std::string>(), .arch = "tpu-v4", .settings = files("set")};
  sim::JobSpec spec = base;
  for (const auto& [input, file] : files("feeds")) spec.feed_files[input] = folder + file;
  for (const auto& entry : files("expect")) spec.request.fetches.push_back(entry.first);
  for (const auto& entry : files("gradients")) spec.request.gradients.push_back(entry.first);
  const sim::StepResult got = sim::run_job(sim::load_job(spec)).tensors;
  for (const auto& [tensor, file] : files("expect"))
    CHECK(largest_error(got.values.at(tensor), frontends::read_npy(folder + file).doubles()) < 2e-4);
  for (const auto& [weight, file] : files("gradients"))
    CHECK(largest_error(got.gradients.at(weight), frontends::read_npy(folder + file).doubles()) < 2e-4);
  if (!stated.contains("generate")) return;
  spec = base;
  spec.feed_files["input_ids"] = folder + "prompt.npy";
  CHECK(json(sim::generate({spec, 0, 8}).tokens) == stated["generate"]["tokens"]);
}

TEST_CASE("Hugging Face: Llama 3.1 8B's configuration takes the bundled model's cycles") {
  const auto run = [](const std::string& model) {
    return sim::run_job(
               sim::load_job({.model = model, .arch = "tpu-v5e", .settings = {{"plan.dtype", "bfloat16"}}}))
        .report;
  };
  const traces::Report published = run(kLlama);
  CHECK(published.parameters == 8'030'261'248);
  CHECK(published.tokens == 1);
  CHECK(published.seconds() == Approx(run("llama-8b").seconds()).epsilon(0.02));
}

TEST_CASE("Hugging Face: a quantization_config sets the weights' type") {
  using memory::DType;
  const auto [text, dtype] = GENERATE(table<std::string, DType>({
      {R"({"quant_method": "gptq", "bits": 4})", DType::Int4},
      {R"({"quant_method": "bitsandbytes", "load_in_4bit": false, "load_in_8bit": true})", DType::Int8},
      {R"({"quant_method": "fp8"})", DType::Float8},
      {R"({"config_groups": {"group_0": {"weights": {"num_bits": 8, "type": "float"}}}})", DType::Float8},
  }));
  CHECK(ModelFolder("llama_yarn", {{"quantization_config", json::parse(text)}}).load().plan.weight_dtype ==
        dtype);
}

TEST_CASE("Hugging Face: a configuration that cannot be honoured is refused, naming the key") {
  const auto [name, change, message] = GENERATE(table<std::string, std::string, std::string>({
      {"llama_yarn", R"({"model_type": "mamba"})", "qwen3_moe, vit. Export such a model to ONNX"},
      {"llama_yarn", R"({"architectures": ["LlamaForQuestionAnswering"]})", "LlamaForCausalLM"},
      {"llama_yarn", R"({"rope_scaling": {"type": "mrope"}})", "mrope"},
      {"llama_yarn", R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {"llama_yarn", R"({"num_key_value_heads": 3})", "num_key_value_heads"},
      {"llama_yarn", R"({"hidden_size": "wide"})", "hidden_size"},
      {"llama_yarn", R"({"num_hidden_layers": 2000})", "the limit is 1024"},
      {"llama_yarn", R"({"num_hidden_layers": 4})", "no tensor 'model.layers.3.input_layernorm.weight'"},
      {"llama_yarn", R"({"intermediate_size": 41})", "gate_proj.weight': has the shape [40, 24]"},
      {"llama_yarn", R"({"quantization_config": {"bits": 3}})", "plan.weight_dtype"},
      {"qwen2_window", R"({"layer_types": ["chunked_attention"]})", "chunked_attention"},
      {"bert_mlm", R"({"position_embedding_type": "relative_key"})", "supports only absolute"},
  }));
  CHECK_THROWS_WITH(ModelFolder(name, json::parse(change)).load(), Contains(message));
}

TEST_CASE("Hugging Face: a damaged checkpoint is refused, naming the file") {
  const ModelFolder folder("gpt2_inner");
  const std::string whole = folder.read("model.safetensors");
  const auto with_index = [&](const std::string& file) {
    folder.remove_weights();
    folder.write("model.safetensors.index.json", json{{"weight_map", {{"wte.weight", file}}}}.dump());
  };
  std::string message;
  SECTION("cut short") {
    folder.write("model.safetensors", whole.substr(0, whole.size() - 1));
    message = "lie beyond the file's";
  }
  SECTION("cut within its header") {
    folder.write("model.safetensors", whole.substr(0, 100));
    message = "model.safetensors: its header";
  }
  SECTION("a missing shard") {
    with_index("model-00002.safetensors");
    message = "model-00002.safetensors";
  }
  SECTION("a shard in another folder") {
    with_index("../model.safetensors");
    message = "in the index's own folder";
  }
  CHECK_THROWS_WITH(folder.load(), Contains(message));
}

TEST_CASE("Hugging Face: a pickled checkpoint gives time, but no values") {
  const ModelFolder folder("gpt2_inner");
  folder.remove_weights();
  folder.write("pytorch_model.bin", "");
  CHECK_NOTHROW(folder.load());
  CHECK_THROWS_WITH(sim::load_job({.model = folder.path(), .session = {.values = true}}),
                    Contains("safetensors"));
}

TEST_CASE("Hugging Face: safetensors hold floats of every width") {
  // From the tables of "FP8 Formats for Deep Learning": the largest number, the least, and -1.
  const auto [type, bytes, want] = GENERATE(table<std::string, std::string, std::vector<double>>({
      {"F8_E4M3", "\x7E\x01\xB8", {448, 0x1p-9, -1}},
      {"F8_E5M2", "\x7B\x01\xBC", {57'344, 0x1p-16, -1}},
      {"F16", std::string("\x00\x3C\x00\xC0", 4), {1, -2}},
      {"BF16", std::string("\x80\x3F\x00\xC0", 4), {1, -2}},
      {"F64", std::string("\0\0\0\0\0\0\xF8\x3F", 8), {1.5}},
  }));
  const json header{{"w", {{"dtype", type}, {"shape", {want.size()}}, {"data_offsets", {0, bytes.size()}}}}};
  const TempFolder folder;
  const frontends::MappedTensor tensor =
      frontends::map_safetensors(folder.write("model.safetensors", safetensors(header.dump(), bytes)))
          .at("w");
  tensor.check({std::ssize(want)});
  CHECK(tensor.read().doubles() == want);
}

}  // namespace
}  // namespace tilesim::testing
