#pragma once

#include "graph/program_builder.hpp"
#include "kernels/package/definition.hpp"

namespace tilesim::kernels {

/// A package's op on given types, or a part of that.
struct PackageUse {
  const OpDefinition* op = nullptr;
  package::Call whole;
  Box output;               ///< The part of the outputs, if the op is cut.
  std::vector<Box> inputs;  ///< The parts of the inputs that it needs.

  /// `part` counts from this use's own output. Nothing if the op cannot compute that part alone.
  std::optional<PackageUse> cut(const Box& part) const;
  bool can_be_cut() const;
};

/// The grids of the inputs, and last of the outputs, for sharing a use among the tiles.
std::vector<memory::Grid> share_among_tiles(const PackageUse& use, const tiles::TileSpec& tiles, DType dtype);

Values lower_package_op(const PackageUse& use, const package::Implementation& implementation, Form form,
                        const Lowering& lowering);

/// `form` has every operand's layout, and the memory in which the codelet finds it.
tiles::CodeletPtr package_codelet(const PackageUse& use, const package::Implementation& implementation,
                                  const Form& form);

}  // namespace tilesim::kernels
