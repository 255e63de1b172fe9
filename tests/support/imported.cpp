#include "tests/support/imported.hpp"

#include "frontends/npy.hpp"

namespace tilesim::testing {

sim::JobResult ModelFile::run(const sim::NamedTensors& feeds, const compiler::Request& request,
                              const Settings& settings) const {
  sim::JobSpec spec{.model = path, .settings = settings, .request = request};
  spec.settings.emplace("arch.tiles.count", "12");
  for (const auto& [name, value] : feeds)
    spec.feed_files[name] = binding(name, value).substr(name.size() + 1);
  return sim::run_job(sim::load_job(spec));
}

std::vector<double> ModelFile::fetch(const std::string& name, const sim::NamedTensors& feeds) const {
  return run(feeds, {.fetches = {name}}).tensors.values.at(name).doubles();
}

CliResult ModelFile::command(const std::string& name, const std::vector<std::string>& options) const {
  std::vector<std::string> words{name, path, "--json"};
  if (name != "inspect") words.insert(words.end(), {"--out", folder.path(name)});
  if (name != "export") words.insert(words.end(), {"--set", "arch.tiles.count=12"});
  words.insert(words.end(), options.begin(), options.end());
  return cli(words);
}

std::string ModelFile::refusal(const std::vector<std::string>& options) const {
  const CliResult result = command("run", options);
  return result.status == 2 ? result.err : fmt::format("exit status {}", result.status);
}

std::string ModelFile::binding(const std::string& name, const memory::HostTensor& value) const {
  return name + "=" + folder.write(name + ".npy", frontends::encode_npy(value));
}

memory::HostTensor float_tensor(const Dims& shape, const std::vector<float>& values) {
  return memory::HostTensor::from_floats(memory::DType::Float32, shape, values);
}

}  // namespace tilesim::testing
