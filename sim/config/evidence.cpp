#include "sim/config/evidence.hpp"

#include "memory/dtype_key.hpp"

namespace tilesim::sim {
namespace {

Key dtypes_key(std::vector<memory::DType>& dtypes) {
  using enum memory::DType;
  const auto read = [&dtypes](const Field& value) {
    for (const Field& item : value.list())
      memory::dtype_key("dtypes", &dtypes.emplace_back(), {Float32, Float16, BFloat16, Int8, Int4, Float8},
                        "")
          .read(item);
  };
  return {"dtypes", "", read};
}

tiles::Evidence read_set(const Field& fields) {
  tiles::Evidence evidence;
  double percent = 0;
  KeyTable keys;
  keys.text("set", &evidence.set, "");
  keys.word("work", &evidence.work,
            {"products", "convolutions", "attention", "vector", "transfers", "models"}, "");
  keys.add(dtypes_key(evidence.dtypes));
  keys.flag("training", &evidence.training, "");
  keys.number("chips", &evidence.most_chips, Unit::None, {1, 1e6}, "");
  keys.number("error_percent", &percent, Unit::None, {0, 1e6}, "");
  keys.read({fields.entries()}, {"set", "work", "error_percent"}, fields.where());
  evidence.error = percent / 100;
  return evidence;
}

}  // namespace

std::vector<tiles::Evidence> read_evidence(const std::vector<Field>& documents) {
  std::vector<tiles::Evidence> sets;
  for (const Field& document : documents) {
    const Field* evidence = document.find("evidence");
    if (evidence == nullptr) continue;
    sets.clear();
    for (const Field& fields : evidence->list()) sets.push_back(read_set(fields));
  }
  return sets;
}

}  // namespace tilesim::sim
