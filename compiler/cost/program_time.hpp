#pragma once

#include "tiles/pricing.hpp"

namespace tilesim::compiler {

/// For each step, the cycles that the chip spends at it in one run of the program. These are the machine's
/// own prices and queues, without its waits for other chips.
std::vector<double> time_program(const tiles::Program& program, const tiles::Pricing& pricing,
                                 const tiles::Target& target);
/// What the tiles or the loads take by themselves, whichever is more. No order of the steps takes less.
double least_cycles(const tiles::Program& program, const tiles::Pricing& pricing,
                    const tiles::Target& target);
/// The sum of `time_program`.
double program_cycles(const tiles::Program& program, const tiles::Pricing& pricing,
                      const tiles::Target& target);

}  // namespace tilesim::compiler
