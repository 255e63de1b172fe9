#include <catch2/catch.hpp>

#include "base/file.hpp"
#include "tests/support/imported.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;

std::string saved_file(const std::string& name) {
  return read_file(TILESIM_SOURCE_DIR "/tests/frontends/files/" + name, kMiB);
}

constexpr const char* kVariableData = "variables/variables.data-00000-of-00001";

ModelFile saved_model() { return {"saved_model.pb", saved_file("saved_model/saved_model.pb")}; }

void add_variables(const ModelFile& model) {
  for (const std::string name : {"variables/variables.index", kVariableData})
    model.folder.write(name, saved_file("saved_model/" + name));
}

TEST_CASE("Keras: an HDF5 file gives its weights, and nothing outside it is read") {
  // Its kernel is [[3], [5]].
  CHECK(ModelFile("model.h5", saved_file("dense.h5")).fetch("y", {{"x", float_tensor({1, 2}, {1, 10})}}) ==
        std::vector<double>{53});
  CHECK_THAT(ModelFile("model.h5", saved_file("external_link.h5")).refusal(), Contains("is a link"));
  CHECK_THAT(ModelFile("model.h5", saved_file("external_data.h5")).refusal(), Contains("outside the file"));
}

TEST_CASE("Keras: a saved file that is cut short or damaged is refused") {
  for (const std::string name : {"nested.keras", "nested.h5"}) {
    const std::string whole = saved_file(name);
    REQUIRE(ModelFile(name, whole).command("inspect").status == 0);
    for (const std::size_t size : {std::size_t{0}, std::size_t{100}, whole.size() / 2})
      CHECK_THAT(ModelFile(name, whole.substr(0, size)).refusal(),
                 Contains("damaged") || Contains("truncated"));
  }
  std::string changed = saved_file("nested.keras");
  changed[changed.size() / 2] ^= 1;
  CHECK_THAT(ModelFile("model.keras", changed).refusal(), Contains("damaged"));
}

TEST_CASE("Keras: a damaged heap, which hangs or crashes the HDF5 library, is refused") {
  const std::string whole = saved_file("nested.h5");
  // After the heap's own 16 bytes, its first object has an index in 2, then 6 more, and its size in 8.
  const std::size_t object = whole.find("GCOL") + 16;
  const std::string free_space_of_no_size = std::string(whole).replace(object, 16, 16, '\0');
  const std::string too_large = std::string(whole).replace(object + 8, 3, 3, '\x7f');
  for (const std::string& damaged : {free_space_of_no_size, too_large})
    CHECK_THAT(ModelFile("model.h5", damaged).refusal(), Contains("damaged"));
}

TEST_CASE("Keras: a user's layer is refused by name, even if one of Keras's has that name") {
  const ModelFile file("model.json", R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [1, 2]}},
      {"module": "__main__", "class_name": "Dense", "config": {"name": "y", "units": 2}}]}})");
  CHECK_THAT(file.refusal(), Contains("Custom>Dense") && Contains("never runs"));
}

TEST_CASE("TensorFlow: a SavedModel's export gives the values of the folder") {
  const ModelFile model = saved_model();
  add_variables(model);
  const sim::NamedTensors feeds{{"features", float_tensor({1, 5}, {1, -2, 3, 0.5, 0})},
                                {"targets", float_tensor({1, 3}, {0, 0, 0})}};
  REQUIRE(
      cli({"export", model.folder.path(), "--fetch", "prediction", "--out", model.folder.path("frozen.pb")})
          .status == 0);
  CHECK(ModelFile("frozen.pb", model.folder.read("frozen.pb")).fetch("prediction", feeds) ==
        model.fetch("prediction", feeds));
}

TEST_CASE("TensorFlow: a SavedModel with missing or damaged variables is refused") {
  const ModelFile model = saved_model();
  CHECK_THAT(model.refusal(), Contains("variables.index"));
  add_variables(model);
  const std::string data = model.folder.read(kVariableData);
  model.folder.write(kVariableData, std::string(data.size(), 'x'));
  CHECK_THAT(model.refusal(), Contains("checksum"));
  model.folder.write(kVariableData, data.substr(0, 8));
  CHECK_THAT(model.refusal(), Contains("truncated"));
  model.folder.write("variables/variables.index", data);
  CHECK_THAT(model.refusal(), Contains("not a checkpoint's index"));
}

TEST_CASE("a format that is not read is named, with the way to convert it") {
  CHECK_THAT(ModelFile("model.tflite", "").refusal(), Contains("TensorFlow Lite") && Contains("tf2onnx"));
  CHECK_THAT(ModelFile("model.pth", "").refusal(), Contains("pickle") && Contains("torch.onnx.export"));
}

}  // namespace
}  // namespace tilesim::testing
