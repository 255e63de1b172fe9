#include "sim/runtime/kernel.hpp"

#include <cstdlib>
#include <systemc>

// SystemC's library calls this from a main() of its own, so it must exist even for programs that bring
// theirs.
extern "C" __attribute__((weak)) int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

namespace tilesim::sim {

Kernel::Kernel() {
  setenv("SC_COPYRIGHT_MESSAGE", "DISABLE", 1);
  context_ = std::make_unique<sc_core::sc_simcontext>();
  make_current();
  // Notices would go to standard output, which belongs to the report.
  sc_core::sc_report_handler::set_actions(sc_core::SC_INFO, sc_core::SC_DO_NOTHING);
  sc_core::sc_report_handler::set_actions(sc_core::SC_WARNING, sc_core::SC_DO_NOTHING);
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

}  // namespace tilesim::sim
