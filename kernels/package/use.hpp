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

  /// Of a part: where its output lies when the program runs, and the space that places its inputs from that.
  std::vector<tiles::LoopIndex> origin;
  std::shared_ptr<const IterationSpace> space;

  /// The same use, with the boxes that it has at this vertex.
  PackageUse at(const tiles::Vertex& vertex) const;
  /// `part` counts from this use's own output. Nothing if the op cannot compute that part alone.
  std::optional<PackageUse> cut(const Box& part) const;
  bool can_be_cut() const;
};

/// Finds by trial how the inputs follow each axis of the outputs. Nothing if the op cannot be cut, or is a
/// part.
std::optional<IterationSpace> space_of(const PackageUse& use);
PackageUse part_of(const PackageUse& use, const Part& part);

/// The grids of the inputs, and last of the outputs, for sharing a use among the tiles.
std::vector<memory::Grid> share_among_tiles(const PackageUse& use, const tiles::TileSpec& tiles, DType dtype);

Values lower_package_op(const PackageUse& use, const package::Implementation& implementation, Form form,
                        const Lowering& lowering);

/// `form` has every operand's layout, and the memory in which the codelet finds it.
tiles::CodeletPtr package_codelet(const PackageUse& use, const package::Implementation& implementation,
                                  const Form& form);

}  // namespace tilesim::kernels
