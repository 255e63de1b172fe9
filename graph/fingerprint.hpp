#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

#include "graph/types.hpp"
#include "graph/window.hpp"
#include "tiles/loop_index.hpp"

namespace tilesim::graph {

/// The bytes that tell one op from another. A type joins in by a free function `describe(Fingerprint&, T)`.
class Fingerprint {
 public:
  template <typename... Parts>
  Fingerprint& add(const Parts&... parts) {
    (put(parts), ...);
    return *this;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  template <typename Part>
  void put(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part> || std::is_enum_v<Part>) {
      bytes_.append(reinterpret_cast<const char*>(&part), sizeof part);
    } else if constexpr (std::is_convertible_v<Part, std::string_view>) {
      put(std::string_view(part).size());
      bytes_ += std::string_view(part);
    } else if constexpr (std::ranges::range<Part>) {
      put(static_cast<int>(std::ranges::distance(part)));
      for (const auto& item : part) put(item);
    } else if constexpr (requires { part.has_value(); }) {
      put(part.has_value());
      if (part) put(*part);
    } else {
      describe(*this, part);
    }
  }

  std::string bytes_;
};

inline void describe(Fingerprint& print, const TensorType& type) { print.add(type.dtype, type.shape); }
inline void describe(Fingerprint& print, const Box& box) { print.add(box.origin, box.extent); }
inline void describe(Fingerprint& print, const Slide& slide) {
  print.add(slide.size, slide.stride, slide.dilation, slide.pad_before, slide.pad_after);
}
/// Where a position that moves with a loop lies is decided when the program runs, so all such are alike. One
/// that differs between chips is not.
inline void describe(Fingerprint& print, const tiles::LoopIndex& index) {
  print.add(index.terms.empty(), index.terms.empty() ? index.fixed : 0);
  for (const tiles::LoopIndex::Term& term : index.terms) {
    if (term.depth < 0) print.add(index.fixed, term.scale, term.chips);
  }
}

}  // namespace tilesim::graph
