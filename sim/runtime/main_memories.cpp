#include "sim/runtime/main_memories.hpp"

#include "memory/main_memory.hpp"

namespace tilesim {
namespace {

std::function<MainMemoryTarget(const MainMemoryRequest&)>& users_main_memory() {
  static std::function<MainMemoryTarget(const MainMemoryRequest&)> make;
  return make;
}

}  // namespace

void use_main_memory(std::function<MainMemoryTarget(const MainMemoryRequest&)> make) {
  users_main_memory() = std::move(make);
}

bool sim::main_memory_is_steady() { return !users_main_memory(); }

MainMemoryTarget sim::make_main_memory(int chip, const tiles::Target& target, Bytes stored) {
  const std::string name = fmt::format("main_memory_{}", chip);
  const memory::Clock clock(target.clock);
  if (!users_main_memory()) {
    auto own = std::make_unique<memory::MainMemory>(name.c_str(), target.main, clock, stored);
    auto* socket = &own->socket;
    return {std::move(own), socket};
  }
  MainMemoryTarget made = users_main_memory()(
      {name, target.main.size, target.main.bandwidth, clock.time_of(target.main.latency), stored});
  if (made.socket == nullptr) refuse("the function given to use_main_memory() returned no socket");
  return made;
}

}  // namespace tilesim
