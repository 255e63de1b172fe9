#include "compiler/lowering/strip_loop.hpp"

#include "base/hash.hpp"
#include "compiler/lowering/turns.hpp"
#include "tiles/allocation.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::compiler {
namespace {

using tiles::DmaStart;
using tiles::Step;

/// The buffers in which the equal passages of all cases take turns.
struct Pool {
  std::vector<const Passage*> of_case;  ///< Null for a case that has none.
  const Passage* sample = nullptr;
  std::vector<Index> uses;  ///< The turns that need a new buffer.
  std::vector<VariableId> buffers;
  int first_fetch = -1;  ///< Its step, before the loop.

  /// Whether the next turn's load starts before this turn's work.
  bool runs_ahead() const { return sample->loads() && buffers.size() > 1; }
};

/// Equal for fetches that leave the same bytes if they read the same places.
std::uint64_t form_of(const tiles::Program& program, const Passage& passage) {
  const tiles::Variable& landing = program.variables[passage.variable];
  std::uint64_t form = landing.mapping.grid.hash();
  mix(form, landing.mapping.first_tile);
  mix(form, static_cast<int>(landing.layout));
  for (const tiles::Transfer& transfer : transfers_of(*passage.fetch)) {
    mix(form, transfer.source);
    for (const Dims* numbers : {&transfer.view.strides, &transfer.window.origin, &transfer.window.extent}) {
      for (const Index number : *numbers) mix(form, number);
    }
  }
  return form;
}

class StripLoop {
 public:
  StripLoop(const Problem& problem, const Group& group, const GroupOperands& operands,
            GraphLowering& lowering)
      : group_(group),
        chip_tiles_(problem.job.chip_tiles),
        builder_(lowering.builder()),
        program_(builder_.program()),
        depth_(builder_.loop_depth()),
        strips_(problem.graph, group, depth_),
        turns_(list_turns(problem, group, strips_, operands)),
        count_(std::ssize(turns_.case_of)),
        patterns_(count_) {
    if (count_ < strips_.counts().product()) strips_.run_only(turns_.numbers);
    builder_.begin_loop(count_);
    const int first_tile = builder_.next_tile();
    std::map<Index, Values> sums;
    for (const Turns::Case& own : turns_.cases) {
      builder_.next_tile() = first_tile;
      codes_.push_back(lower_strip(problem, group, strips_, own.strip, operands, sums[own.sum], lowering));
    }
  }

  void emit() {
    Step begin = std::move(program_.steps.back());
    program_.steps.pop_back();
    pool_passages();
    pool_sums();
    for (const bool by_dma : {true, false}) {
      for (Pool& pool : pools_) {
        if (pool.sample->fetch && pool.sample->loads() == by_dma) add_first_fetch(pool);
      }
    }
    const std::size_t first = program_.steps.size();
    program_.steps.push_back(std::move(begin));
    add_turn();
    builder_.end_loop();
    for (const Pool& pool : pools_) {
      for (std::size_t left = pool.sample->store ? pool.buffers.size() : 0; left > 0; --left)
        wait_for_store(pool);
    }
    for (const auto& [step, pool] : store_waits_)
      program_.steps[step].action = tiles::Wait{store_steps_.at(pool)};
    auto& loop = std::get<tiles::LoopBegin>(program_.steps[first].action);
    loop.draws_anew = false;
    loop.alike = find_alike(strips_, turns_, patterns_);
  }

 private:
  /// A variable with room, on every tile, for any of these. Its elements are plain bytes.
  VariableId add_room_for(const std::vector<VariableId>& variables) {
    const int tiles = chip_tiles_;
    std::vector<Bytes> most(tiles);
    for (const VariableId id : variables) {
      const tiles::Variable& variable = builder_.variable(id);
      const std::vector<Bytes> sizes = cell_bytes(variable);
      const std::vector<int>& extents = variable.mapping.grid.extent_of_tile();
      for (int own = 0; own < std::ssize(extents); ++own) {
        Bytes& bytes = most[tiles::chip_tile(variable.mapping, own, tiles)];
        if (extents[own] != Grid::kNoCell) bytes = std::max(bytes, sizes[extents[own]]);
      }
    }
    memory::AxisCuts cuts;
    Bytes end = 0;
    for (int tile = 0; tile < tiles; ++tile) {
      if (most[tile] > 0) cuts.push_back({std::exchange(end, end + most[tile]), end, tile});
    }
    const tiles::Variable like = builder_.variable(variables.front());
    const VariableId room = builder_.add_variable("", DType::Bool, {Grid({end}, {cuts})}, like.category);
    program_.variables[room].name = like.name;
    return room;
  }

  void pool_passages() {
    std::map<decltype(Passage().key()), std::size_t> known;
    for (std::size_t own = 0; own < codes_.size(); ++own) {
      for (const Passage& passage : codes_[own].passages) {
        const auto [entry, is_new] = known.try_emplace(passage.key(), pools_.size());
        if (is_new) pools_.push_back({std::vector<const Passage*>(codes_.size()), &passage});
        pools_[entry->second].of_case[own] = &passage;
      }
    }
    for (Pool& pool : pools_) {
      find_uses(pool);
      rotate(pool);
    }
  }

  void find_uses(Pool& pool) const {
    std::vector<std::uint64_t> forms;
    for (const Passage* passage : pool.of_case)
      forms.push_back(passage != nullptr && passage->fetch ? form_of(program_, *passage) : 0);
    std::optional<std::pair<std::uint64_t, std::uint64_t>> held;
    for (Index turn = 0; turn < count_; ++turn) {
      const Passage* passage = pool.of_case[turns_.case_of[turn]];
      if (passage == nullptr) continue;
      if (passage->is_rewritten) {
        pool.uses.push_back(turn);
        held.reset();
        continue;
      }
      const std::pair wanted(forms[turns_.case_of[turn]], passage->place_at(depth_, turn));
      if (std::exchange(held, wanted) != wanted) pool.uses.push_back(turn);
    }
  }

  void rotate(Pool& pool) {
    std::vector<VariableId> variables;
    for (const Passage* passage : pool.of_case) {
      if (passage != nullptr) variables.push_back(passage->variable);
    }
    const int buffers =
        buffers_for(group_.cut.buffering, pool.sample->loads(), pool.sample->store.has_value(),
                    static_cast<double>(pool.uses.size()), static_cast<double>(count_));
    while (std::ssize(pool.buffers) < buffers) pool.buffers.push_back(add_room_for(variables));
    const auto pick = [uses = std::make_shared<const std::vector<Index>>(pool.uses), buffers](int,
                                                                                              Index turn) {
      return (std::ranges::upper_bound(*uses, turn) - uses->begin() - 1) % buffers;
    };
    for (const VariableId id : variables) program_.variables[id].rotation = {pool.buffers, depth_, pick};
  }

  void pool_sums() {
    for (std::size_t sum = 0;; ++sum) {
      std::vector<VariableId> variables;
      for (const StripCode& code : codes_) {
        if (sum < code.sums.size()) variables.push_back(code.sums[sum]);
      }
      if (variables.empty()) return;
      const tiles::Rotation rotation{{add_room_for(variables)}, depth_, [](int, Index) { return 0; }};
      for (const VariableId id : variables) program_.variables[id].rotation = rotation;
    }
  }

  /// All the transfers of one pool and direction count as one.
  static Step with_ticket(Step step, const Step& like) {
    if (auto* dma = std::get_if<DmaStart>(&step.action)) dma->ticket = std::get<DmaStart>(like.action).ticket;
    return step;
  }

  void add_first_fetch(Pool& pool) {
    const Index turn = pool.uses.front();
    const Passage& passage = *pool.of_case[turns_.case_of[turn]];
    const tiles::Variable like = builder_.variable(passage.variable);
    const VariableId landing = builder_.add_variable("", like.dtype, like.mapping);
    program_.variables[landing] = like;
    program_.variables[landing].rotation = {{pool.buffers.front()}};
    const auto redirect = [&](auto& copies) {
      for (tiles::Fill& fill : copies.fills) fill.variable = landing;
      for (tiles::Transfer& transfer : copies.transfers) {
        transfer.destination = landing;
        const auto is_own = [&](const tiles::LoopShift& shift) { return shift.depth == depth_; };
        for (const tiles::LoopShift& shift : transfer.shifts)
          transfer.view.offset += is_own(shift) ? shift.source * shift.turn(0, turn) : 0;
        std::erase_if(transfer.shifts, is_own);
      }
    };
    Step step = with_ticket(*passage.fetch, *pool.sample->fetch);
    passage.loads() ? redirect(std::get<DmaStart>(step.action))
                    : redirect(std::get<tiles::Exchange>(step.action));
    pool.first_fetch = static_cast<int>(program_.steps.size());
    program_.steps.push_back(std::move(step));
  }

  /// Starts the steps that run for these turns, `ahead` turns before each. False if there is none.
  bool begin_section(std::span<const Index> turns, Index ahead = 0, bool takes_prefetches = false) {
    if (turns.empty()) return false;
    auto runs_at = std::make_shared<std::vector<bool>>(count_);
    for (const Index turn : turns) {
      (*runs_at)[turn] = true;
      mix(patterns_[turn - ahead], program_.steps.size());
    }
    builder_.add_step(tiles::Stagger{-ahead, std::ssize(turns), std::move(runs_at), takes_prefetches},
                      "strips");
    return true;
  }

  void wait_for_store(const Pool& pool) {
    store_waits_.emplace_back(builder_.add_step(tiles::Wait{}, "wait for DMA"), &pool);
  }

  /// A buffer is free once what was stored from it has landed.
  void add_release(const Pool& pool) {
    if (pool.sample->store &&
        begin_section(std::span(pool.uses).subspan(pool.buffers.size()), pool.runs_ahead() ? 1 : 0))
      wait_for_store(pool);
  }

  void add_fetches(const Pool& pool) {
    add_release(pool);
    if (!pool.sample->fetch) return;
    std::vector<std::vector<Index>> of_case(codes_.size());
    for (const Index turn : std::span(pool.uses).subspan(1)) of_case[turns_.case_of[turn]].push_back(turn);
    for (std::size_t own = 0; own < codes_.size(); ++own) {
      if (begin_section(of_case[own], pool.runs_ahead() ? 1 : 0))
        program_.steps.push_back(with_ticket(*pool.of_case[own]->fetch, *pool.sample->fetch));
    }
  }

  void add_turn() {
    // Loads land in order, so those for this turn go before those for the next.
    for (const bool ahead : {false, true}) {
      for (const Pool& pool : pools_) {
        if (pool.sample->loads() && pool.runs_ahead() == ahead) add_fetches(pool);
      }
    }
    begin_section(std::array{count_ - 1}, 0, true);
    for (const Pool& pool : pools_) {
      if (!pool.sample->loads()) {
        add_fetches(pool);
      } else if (begin_section(pool.uses)) {
        builder_.add_step(tiles::Wait{pool.first_fetch}, "wait for DMA");
        program_.steps.back().layer = pool.sample->fetch->layer;
      }
    }
    std::vector<std::vector<Index>> of_case(codes_.size());
    for (Index turn = 0; turn < count_; ++turn) of_case[turns_.case_of[turn]].push_back(turn);
    for (std::size_t own = 0; own < codes_.size(); ++own) {
      begin_section(of_case[own]);
      append_body(program_, std::move(codes_[own].body));
      for (const Pool& pool : pools_) {
        if (pool.of_case[own] == nullptr || !pool.sample->store) continue;
        store_steps_[&pool] = static_cast<int>(program_.steps.size());
        program_.steps.push_back(with_ticket(*pool.of_case[own]->store, *pool.sample->store));
      }
    }
  }

  const Group& group_;
  int chip_tiles_;
  ProgramBuilder& builder_;
  tiles::Program& program_;
  int depth_;
  Strips strips_;
  Turns turns_;
  Index count_;
  std::vector<std::uint64_t> patterns_;  ///< For each turn, which sections run.
  std::vector<StripCode> codes_;         ///< For each case.
  std::vector<Pool> pools_;
  std::map<const Pool*, int> store_steps_;
  std::vector<std::pair<int, const Pool*>> store_waits_;  ///< These may stand before the step that they name.
};

}  // namespace

void lower_strip_loop(const Problem& problem, const Group& group, const GroupOperands& operands,
                      GraphLowering& lowering) {
  StripLoop(problem, group, operands, lowering).emit();
}

}  // namespace tilesim::compiler
