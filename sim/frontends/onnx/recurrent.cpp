#include "sim/frontends/onnx/onnx.hpp"

namespace tilesim::sim {
void add_onnx_recurrent(Dialect&) {}
}
