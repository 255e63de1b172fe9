#include "sim/runtime/kernel.hpp"

#include <pthread.h>

#include <cstdlib>
#include <iostream>
#include <systemc>

// SystemC's library calls this from a main() of its own, so it must exist even for programs that bring
// theirs.
extern "C" __attribute__((weak)) int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

// Null unless the program runs under ASan.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" __attribute__((weak)) void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
extern "C" __attribute__((weak)) void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
// NOLINTEND(readability-identifier-naming)

namespace tilesim::sim {
namespace {

/// Back from its threads, SystemC 2.3.4 tells ASan that the caller's stack is empty. The next exception would
/// then leave stale poison on it.
void show_asan_the_stack() {
  if (__sanitizer_start_switch_fiber == nullptr) return;
  pthread_attr_t thread;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_getattr_np(pthread_self(), &thread);
  pthread_attr_getstack(&thread, &bottom, &size);
  pthread_attr_destroy(&thread);
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, bottom, size);
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void display_on_standard_error(const sc_core::sc_report& report, const sc_core::sc_actions& actions) {
  if ((actions & sc_core::SC_DISPLAY) != 0) std::cerr << sc_core::sc_report_compose_message(report) << "\n";
  sc_core::sc_report_handler::default_handler(report, actions & ~sc_core::SC_DISPLAY);
}

}  // namespace

Kernel::Kernel() {
  setenv("SC_COPYRIGHT_MESSAGE", "DISABLE", 1);
  context_ = std::make_unique<sc_core::sc_simcontext>();
  make_current();
  // Notices would go to standard output, which belongs to the report.
  sc_core::sc_report_handler::set_actions(sc_core::SC_INFO, sc_core::SC_DO_NOTHING);
  if (sc_core::sc_report_handler::get_handler() == &sc_core::sc_report_handler::default_handler)
    sc_core::sc_report_handler::set_handler(display_on_standard_error);
}

Kernel::~Kernel() {
  make_current();
  context_.reset();
  sc_core::sc_curr_simcontext = nullptr;
  sc_core::sc_default_global_context = nullptr;
}

void Kernel::make_current() const {
  sc_core::sc_curr_simcontext = context_.get();
  sc_core::sc_default_global_context = context_.get();
}

void Kernel::run() const {
  make_current();
  sc_core::sc_start();
  show_asan_the_stack();
}

}  // namespace tilesim::sim
