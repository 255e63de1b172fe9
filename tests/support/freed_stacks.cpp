// SystemC unmaps a thread's stack without unwinding it. ASan would keep the marks of its frames, and blame
// whatever is mapped there next, so under ASan the tests clear them.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

extern "C" __attribute__((visibility("default"))) int munmap(void* start, std::size_t size) noexcept {
  constexpr std::size_t kLargestStack = 64 << 20;
  if (size <= kLargestStack) __asan_unpoison_memory_region(start, size);
  return static_cast<int>(syscall(SYS_munmap, start, size));
}
#endif
