#include "frontends/huggingface/stored_types.hpp"

#include <set>

namespace tilesim::frontends {
namespace {

using memory::DType;

bool says(const Field& map, const std::string& key, const std::string& text) {
  const Field* value = map.find(key);
  return value != nullptr && value->is_text() && value->text == text;
}

/// Null for a width that tilesim does not have.
std::optional<DType> type_of_bits(const Field& bits, bool is_float) {
  if (bits.number() == 4) return DType::Int4;
  if (bits.number() == 8) return is_float ? DType::Float8 : DType::Int8;
  return std::nullopt;
}

std::optional<DType> type_of_groups(const Field& groups) {
  std::set<std::optional<DType>> types;
  for (const Field& group : groups.entries()) {
    const Field& weights = group.at("weights");
    types.insert(type_of_bits(weights.at("num_bits"), says(weights, "type", "float")));
  }
  return types.size() == 1 ? *types.begin() : std::nullopt;
}

std::optional<DType> stated_type(const Field& quantization) {
  if (says(quantization, "load_in_4bit", "true") || says(quantization, "quant_method", "mxfp4"))
    return DType::Int4;
  if (says(quantization, "load_in_8bit", "true")) return DType::Int8;
  if (says(quantization, "quant_method", "fp8") || says(quantization, "quant_method", "fbgemm_fp8"))
    return DType::Float8;
  if (const Field* groups = quantization.find("config_groups")) return type_of_groups(*groups);
  for (const char* key : {"bits", "w_bit"}) {
    if (const Field* bits = quantization.find(key)) return type_of_bits(*bits, false);
  }
  for (const DType type : {DType::Int4, DType::Int8, DType::Float8}) {
    if (says(quantization, "weights", std::string(name_of(type)))) return type;
  }
  return std::nullopt;
}

}  // namespace

DType float_type_of(const Config& config, const Checkpoint* checkpoint) {
  for (const char* key : {"dtype", "torch_dtype"}) {
    const Field* written = config.common(key);
    if (written == nullptr || written->word() == "auto") continue;
    if (written->text == "float32" || written->text == "float64") return DType::Float32;
    if (written->text == "float16") return DType::Float16;
    if (written->text == "bfloat16") return DType::BFloat16;
    written->reject(
        fmt::format("tilesim does not compute in '{}'; choose a type with --set plan.dtype", written->text));
  }
  if (checkpoint == nullptr || checkpoint->empty()) return DType::Float32;
  const std::string& type = std::ranges::max_element(*checkpoint, {}, [](const auto& entry) {
                              return entry.second.bytes.size();
                            })->second.type;
  return type == "F16" ? DType::Float16 : type == "BF16" ? DType::BFloat16 : DType::Float32;
}

DType quantised_type_of(const Field& quantization) {
  const std::optional<DType> type = stated_type(quantization);
  if (!type)
    quantization.reject(
        "does not give all weights 4 or 8 bits; choose their type with --set plan.weight_dtype");
  return *type;
}

}  // namespace tilesim::frontends
