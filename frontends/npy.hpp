#pragma once

#include <string>
#include <string_view>

#include "memory/host_tensor.hpp"

namespace tilesim::frontends {

/// Takes floats, integers and booleans in either byte order and either axis order. float64 becomes float32,
/// and every integer int32; one that does not fit is refused, as is a truncated file.
memory::HostTensor decode_npy(std::string_view content);
memory::HostTensor read_npy(const std::string& path);

/// The bytes of a .npy file. 16-bit floats are written as float32.
std::string encode_npy(const memory::HostTensor& tensor);

}  // namespace tilesim::frontends
