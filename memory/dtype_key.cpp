#include "memory/dtype_key.hpp"

#include <algorithm>

#include "base/words.hpp"

namespace tilesim::memory {

Key dtype_key(std::string name, std::variant<DType*, std::optional<DType>*> member,
              const std::vector<DType>& allowed, std::string help) {
  const auto read_dtype = [member, allowed](const Field& value) {
    if (member.index() == 1 && KeyTable::is_default(value)) return std::get<1>(member)->reset();
    const std::string& written = value.word();
    const DType type = at_place(value.where(), [&] { return parse_dtype(written); });
    if (std::ranges::find(allowed, type) == allowed.end()) {
      std::vector<std::string> names;
      for (const DType other : allowed) names.emplace_back(name_of(other));
      value.reject(fmt::format("'{}' is not possible here; the choices are {}", written, join(names)));
    }
    std::visit([&](auto* slot) { *slot = type; }, member);
  };
  const auto show = [member] {
    const auto type = std::visit([](auto* slot) { return std::optional<DType>(*slot); }, member);
    return std::string(type ? name_of(*type) : "default");
  };
  return {std::move(name), std::move(help), read_dtype, show};
}

}  // namespace tilesim::memory
