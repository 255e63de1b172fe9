#pragma once

#include "tiles/loaded_program.hpp"

namespace tilesim::compiler {

/// What a program leaves free of the TCM, for its buffers to live longer in.
class SpareRoom {
 public:
  virtual ~SpareRoom() = default;

  /// Holds a variable from `step`, or from as soon after as there is room. Returns from which step.
  virtual int hold_from(tiles::VariableId id, int step) = 0;
  /// Holds it at one more step, if there is room.
  virtual bool hold_at(tiles::VariableId id, int step) = 0;
};

/// Counts the fullest tile's bytes against a limit, and leaves addresses to the allocator.
class SpareBytes final : public SpareRoom {
 public:
  SpareBytes(const tiles::LoadedProgram& loaded, const tiles::Target& target, Bytes limit);

  int hold_from(tiles::VariableId id, int step) override;
  bool hold_at(tiles::VariableId id, int step) override;

 private:
  bool take(tiles::VariableId id, int step);

  const tiles::Program& program_;
  const tiles::Target& target_;
  Bytes limit_;
  std::vector<tiles::Lifetime> lifetimes_;
  std::vector<Bytes> live_;
};

/// Finds each longer life an address, so that what it allows is sure to fit.
class SpareAddresses final : public SpareRoom {
 public:
  SpareAddresses(memory::Packing packing, Bytes limit) : packing_(std::move(packing)), limit_(limit) {}

  int hold_from(tiles::VariableId id, int step) override;
  bool hold_at(tiles::VariableId id, int step) override { return packing_.prolong(id, step, step, limit_); }

  const memory::Packing& packing() const { return packing_; }

 private:
  memory::Packing packing_;
  Bytes limit_;
};

}  // namespace tilesim::compiler
