#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memory/host_tensor.hpp"

namespace tilesim::frontends {

/// Something that the format allows, and that tilesim does not implement. `inspect` lists it and goes on.
class Unsupported : public InputError {
 public:
  using InputError::InputError;
};

/// How a framework's file stores one element.
struct ElementType {
  enum class Kind {
    Float16,
    BFloat16,
    Float32,
    Float64,
    Int32,
    Int64,
    Bool,
    UInt32,
    UInt64,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int4,
    UInt4,
    Float8,
    Float8E5M2,
    Other
  };
  Kind kind = Kind::Other;
  std::string name;  ///< The framework's, for messages.

  /// By NumPy's name, which Keras uses too.
  static ElementType named(const std::string& name);
  Bytes bytes(Index elements = 1) const;
  /// 64-bit types are narrowed to 32 bits, and unsigned ones of 32 bits are signed. Refuses a type that
  /// cannot be simulated.
  memory::DType dtype() const;
};

/// The bytes of a tensor that lie in a file beside the model.
struct ExternalData {
  std::string folder;
  std::string location;
  std::string offset = "0";
  std::string length;

  /// Refuses a file outside the folder.
  std::string read(Bytes size) const;
};

/// A tensor as a file declares it. Nothing is checked until it is used.
struct StoredTensor {
  /// Old GraphDefs write an unknown shape as a scalar's.
  enum class Rank { Known, Unknown, ScalarOrUnknown };

  ElementType type;
  std::vector<Index> extents;        ///< Of an input, negative where open.
  std::vector<std::string> symbols;  ///< The names of an input's dimensions, if they have any.
  Rank rank = Rank::Known;
  std::string bytes;          ///< Little-endian and row-major.
  bool repeats_last = false;  ///< The last element, or else zero, stands for all that are missing.
  std::optional<ExternalData> external;

  /// Refuses negative extents, and too many.
  Dims shape() const;
  /// Scalars are settings such as an epsilon, and integers are shapes or ids.
  bool could_be_weight() const { return type.kind <= ElementType::Kind::Float64 && !extents.empty(); }
  /// The number in every element, if the file stores only that.
  std::optional<double> uniform() const;
  /// False if its data was stripped, or the external file is missing. Refuses one outside the model's folder.
  bool is_present() const;

  /// Appends elements that the file lists one by one, as numbers or as the bits of floats.
  void append_listed(const auto& values) {
    if (type.kind == ElementType::Kind::Other) return;
    const Bytes width = type.bytes();
    for (const auto value : values) {
      const auto bits = static_cast<std::uint64_t>(value);
      bytes.append(reinterpret_cast<const char*>(&bits), width);
    }
  }

  struct Decoded {
    memory::HostTensor value;
    std::optional<Index> too_wide;  ///< An integer that int32 does not hold, and that was saturated.
  };
  Decoded decode() const;
  static StoredTensor encode(const ElementType& type, const memory::HostTensor& value);

  /// Appends elements, each converted to `Element`.
  template <typename Element, typename Values>
  void append(const Values& values) {
    for (const auto value : values) {
      const auto element = static_cast<Element>(value);
      bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
    }
  }
};

}  // namespace tilesim::frontends
