#include <filesystem>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/import/stored_tensor.hpp"
#include "frontends/tensorflow/checkpoint.hpp"
#include "frontends/tensorflow/event_file.hpp"
#include "frontends/tensorflow/protos.hpp"

namespace tilesim::frontends {
namespace {

using Signature = graphdef::SavedModel::Signature;
using NodesByName = std::map<std::string, const graphdef::Node*>;

constexpr Bytes kLargestSavedModel = 2 * kGiB - 1;

NodesByName by_name(const graphdef::Graph& graph) {
  NodesByName nodes;
  for (const graphdef::Node& node : graph.node()) nodes[node.name()] = &node;
  return nodes;
}

void keep_needed(graphdef::Graph& graph, std::vector<std::string> open) {
  const NodesByName nodes = by_name(graph);
  std::set<std::string> needed;
  while (!open.empty()) {
    const auto found = nodes.find(node_in(open.back()));
    open.pop_back();
    if (found != nodes.end() && needed.insert(found->first).second)
      open.insert(open.end(), found->second->input().begin(), found->second->input().end());
  }
  auto& all = *graph.mutable_node();
  all.erase(std::remove_if(all.begin(), all.end(),
                           [&](const graphdef::Node& node) { return !needed.contains(node.name()); }),
            all.end());
}

const Signature& choose_signature(const graphdef::SavedModel::Meta& meta) {
  std::map<std::string, const Signature*> signatures;
  for (const auto& named : meta.signature_def()) {
    if (!named.key().starts_with("__")) signatures[named.key()] = &named.value();
  }
  if (signatures.contains("serving_default")) return *signatures.at("serving_default");
  if (signatures.size() == 1) return *signatures.begin()->second;
  refuse("it has no signature called serving_default{}; save it with one",
         signatures.empty() ? "" : ", only " + join(keys_of(signatures)));
}

/// Each variable's key in the checkpoint, from the ops that would restore it.
std::map<std::string, std::string> checkpoint_keys(const graphdef::Graph& graph) {
  const NodesByName nodes = by_name(graph);
  const auto source_of = [&](std::string input) {
    for (std::size_t steps = 0; steps < 16 && nodes.contains(node_in(input)); ++steps) {
      const graphdef::Node& node = *nodes.at(node_in(input));
      const std::size_t colon = input.find(':');
      if (node.op() != "Identity" || node.input().empty())
        return std::pair(&node, colon == std::string::npos ? 0 : parse_integer(input.substr(colon + 1)));
      input = node.input(0);
    }
    return std::pair<const graphdef::Node*, Index>(nullptr, 0);
  };
  std::map<std::string, std::string> keys;
  for (const graphdef::Node& node : graph.node()) {
    if ((node.op() != "AssignVariableOp" && node.op() != "Assign") || node.input_size() < 2) continue;
    const graphdef::Node* variable = source_of(node.input(0)).first;
    const auto [restore, output] = source_of(node.input(1));
    if (variable == nullptr || restore == nullptr || restore->op() != "RestoreV2" ||
        restore->input_size() < 2)
      continue;
    const graphdef::Node* list = source_of(restore->input(1)).first;
    const graphdef::Attribute* names = list != nullptr ? find_attribute(*list, "value") : nullptr;
    if (names != nullptr && output >= 0 && output < names->tensor().string_val_size())
      keys[variable->name()] = names->tensor().string_val(static_cast<int>(output));
  }
  return keys;
}

class Checkpoint {
 public:
  explicit Checkpoint(const std::string& folder)
      : folder_(folder), index_(read_checkpoint_index(folder + "/variables/variables.index")) {
    if (!index_.contains("") || !header_.ParseFromString(index_.at("")) || header_.endianness() != 0)
      refuse("its checkpoint has no header, or is big-endian");
  }

  void read(const std::string& key, graphdef::Tensor& tensor) {
    graphdef::BundleEntry entry;
    if (!index_.contains(key) || !entry.ParseFromString(index_.at(key)))
      refuse("the checkpoint lacks '{}'", key);
    if (!entry.slices().empty()) refuse("it was saved in parts, which is not implemented");
    if (entry.size() < 0 || entry.size() > kLargestSavedModel - total_)
      refuse("a SavedModel's variables may take at most 2 GiB");
    total_ += entry.size();
    const ExternalData data{
        folder_,
        fmt::format("variables/variables.data-{:05}-of-{:05}", entry.shard_id(), header_.num_shards()),
        std::to_string(entry.offset())};
    tensor.set_dtype(entry.dtype());
    *tensor.mutable_tensor_shape() = entry.shape();
    tensor.set_tensor_content(data.read(entry.size()));
    if (masked_checksum(tensor.tensor_content()) != entry.crc32c())
      refuse("its data is damaged: a checksum is wrong");
  }

 private:
  std::string folder_;
  std::map<std::string, std::string> index_;
  graphdef::BundleHeader header_;
  Bytes total_ = 0;
};

void assign_saved_values(graphdef::Graph& graph, const std::map<std::string, std::string>& keys,
                         const std::string& folder) {
  std::optional<Checkpoint> checkpoint;
  for (int at = 0, count = graph.node_size(); at < count; ++at) {
    const std::string name = graph.node(at).name();
    const std::string& op = graph.node(at).op();
    if (op != "VarHandleOp" && op != "VariableV2" && op != "Variable") continue;
    if (!keys.contains(name)) refuse("nothing restores the variable '{}'", name);
    if (!checkpoint) checkpoint.emplace(folder);
    graphdef::Node& value = *graph.add_node();
    value.set_name(name + "/saved_value");
    value.set_op("Const");
    at_place(fmt::format("the variable '{}'", name),
             [&] { checkpoint->read(keys.at(name), *add_attribute(value, "value").mutable_tensor()); });
    graphdef::Node& assignment = *graph.add_node();
    assignment.set_name(name + "/Assign");
    assignment.set_op("Assign");
    assignment.add_input(name);
    assignment.add_input(value.name());
  }
}

/// An input takes its key as its name, and each output gets an identity of that name.
void name_by_keys(graphdef::Graph& graph, const Signature& signature) {
  const NodesByName nodes = by_name(graph);
  std::map<std::string, std::string> renamed;
  for (const auto* tensors : {&signature.inputs(), &signature.outputs()}) {
    for (const Signature::NamedTensor& tensor : *tensors) {
      if (tensor.value().name().empty())
        refuse("'{}' is sparse or ragged, which is not implemented", tensor.key());
      if (nodes.contains(tensor.key())) renamed[tensor.key()] = tensor.key() + "/node";
    }
  }
  for (const Signature::NamedTensor& input : signature.inputs())
    renamed[node_in(input.value().name())] = input.key();
  const auto rename = [&](std::string input) {
    const auto found = renamed.find(node_in(input));
    return found == renamed.end()
               ? input
               : input.replace(input.starts_with('^') ? 1 : 0, found->first.size(), found->second);
  };
  for (graphdef::Node& node : *graph.mutable_node()) {
    node.set_name(rename(node.name()));
    for (std::string& input : *node.mutable_input()) input = rename(input);
  }
  std::vector<Signature::NamedTensor> outputs(signature.outputs().begin(), signature.outputs().end());
  std::ranges::sort(outputs, {}, &Signature::NamedTensor::key);
  for (const Signature::NamedTensor& output : outputs) {
    graphdef::Node& node = *graph.add_node();
    const bool is_taken =
        std::ranges::count(signature.inputs(), output.key(), &Signature::NamedTensor::key) > 0;
    node.set_name(is_taken ? output.key() + "/output" : output.key());
    node.set_op("Identity");
    node.add_input(rename(output.value().name()));
    add_attribute(node, "T").set_type(output.value().dtype());
  }
}

}  // namespace

graphdef::Graph read_saved_model(const std::string& path) {
  std::error_code error;
  const std::string folder =
      std::filesystem::is_directory(path, error) ? path : path.substr(0, path.rfind('/') + 1) + ".";
  graphdef::SavedModel model;
  if (!model.ParseFromString(read_file(folder + "/saved_model.pb", kLargestSavedModel)) ||
      model.meta_graphs().empty())
    refuse("not a SavedModel, or a truncated one");
  graphdef::SavedModel::Meta& meta = *model.mutable_meta_graphs(0);
  const Signature& signature = choose_signature(meta);
  graphdef::Graph graph = std::move(*meta.mutable_graph_def());
  std::vector<std::string> results;
  std::vector<std::string> reserved;
  for (const Signature::NamedTensor& input : signature.inputs()) reserved.push_back(input.key());
  for (const Signature::NamedTensor& output : signature.outputs()) {
    results.push_back(output.value().name());
    reserved.push_back(output.key());
  }
  graphdef::Graph restoring = graph;
  keep_needed(restoring, {meta.saver_def().restore_op_name()});
  inline_calls(restoring);
  keep_needed(graph, results);
  inline_calls(graph, reserved);
  graph.clear_library();
  keep_needed(graph, results);
  assign_saved_values(graph, checkpoint_keys(restoring), folder);
  name_by_keys(graph, signature);
  return graph;
}

}  // namespace tilesim::frontends
