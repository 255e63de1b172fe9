#include "base/host_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace tilesim {

Bytes usable_host_memory(const std::string& root) {
  Bytes usable = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  if (std::cmp_less(address_space.rlim_cur, usable)) usable = static_cast<Bytes>(address_space.rlim_cur);

  // Version 2 of control groups has the line "0::/PATH". A group without a limit says "max".
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path group = root + "/sys/fs/cgroup";
    for (const std::filesystem::path& part : std::filesystem::path(line.substr(3))) {
      group /= part.relative_path();
      if (Bytes limit = 0; std::ifstream(group / "memory.max") >> limit) usable = std::min(usable, limit);
    }
  }
  return usable;
}

}  // namespace tilesim
