#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/interrupt.hpp"

namespace tilesim {
namespace {

thread_local bool inside_parallel_for = false;

/// The variable is read each time, because a sweep's processes set it after their parent may have got here.
Index thread_count() {
  static const Index cores = std::thread::hardware_concurrency();
  const char* asked = std::getenv("TILESIM_THREADS");
  return std::max<Index>(1, asked != nullptr ? std::strtol(asked, nullptr, 10) : cores);
}

}  // namespace

void parallel_for(Index count, const std::function<void(Index)>& work) {
  const Index threads = inside_parallel_for ? 1 : std::min(thread_count(), count);
  const auto work_on = [&](Index index) {
    check_interrupt();
    work(index);
  };
  if (threads <= 1) {
    for (Index index = 0; index < count; ++index) work_on(index);
    return;
  }

  std::atomic<Index> next = 0;
  std::mutex failure_lock;
  std::exception_ptr failure;
  Index failed_index = count;
  const auto drain = [&] {
    inside_parallel_for = true;
    for (Index index = next++; index < count; index = next++) {
      try {
        work_on(index);
      } catch (...) {
        const std::lock_guard guard(failure_lock);
        if (index < failed_index) {
          failure = std::current_exception();
          failed_index = index;
        }
        next = count;
      }
    }
    inside_parallel_for = false;
  };
  {
    std::vector<std::jthread> helpers;
    for (Index thread = 1; thread < threads; ++thread) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tilesim
