#pragma once

#include "graph/program_builder.hpp"

// The nodes between these two markers become the body of one loop in the program.
namespace tilesim::kernels {

class LoopMarker : public Op {
 public:
  Types infer(const Types& /*inputs*/) const final { return {}; }
  bool has_side_effects() const final { return true; }
  bool is_view() const final { return true; }
};

class BeginLoop : public LoopMarker {
 public:
  explicit BeginLoop(Index count) : count_(count) {}
  std::string name() const override { return "micro-batches"; }
  void describe(Fingerprint& print) const override { print.add(count_); }
  Values lower(const Lowering& lowering) const override {
    lowering.builder.begin_loop(count_);
    return {};
  }

 private:
  Index count_;
};

class EndLoop : public LoopMarker {
 public:
  std::string name() const override { return "micro-batches"; }
  void describe(Fingerprint& /*print*/) const override {}
  Values lower(const Lowering& lowering) const override {
    lowering.builder.end_loop();
    return {};
  }
};

}  // namespace tilesim::kernels
