#include <catch2/catch.hpp>
#include <filesystem>

#include "base/file.hpp"
#include "base/host_memory.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/full_disk.hpp"

namespace tilesim {
namespace {

TEST_CASE("a file is replaced whole or not at all, through its link and with its mode") {
  namespace fs = std::filesystem;
  const testing::TempFolder folder;
  fs::permissions(folder.write("file", "first"), fs::perms::owner_all);
  fs::create_symlink("file", folder.path("link"));
  const auto overfill = [&] {
    const testing::FileSizeLimit limit(3);
    replace_file(folder.path("link"), "second");
  };
  CHECK_THROWS_WITH(overfill(), Catch::Contains("cannot write"));
  CHECK(folder.read("file") == "first");
  CHECK(folder.list() == std::vector<std::string>{"file", "link"});
  replace_file(folder.path("link"), "second");
  CHECK(folder.read("file") == "second");
  CHECK(fs::status(folder.path("file")).permissions() == fs::perms::owner_all);
}

TEST_CASE("the usable memory is that of the tightest control group") {
  const testing::TempFolder root;
  root.write("proc/self/cgroup", "1:name=systemd:/other\n0::/job/step\n");
  root.write("sys/fs/cgroup/memory.max", "9000\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(usable_host_memory(root.path()) == 9000);
  root.write("sys/fs/cgroup/job/memory.max", "4096\n");
  CHECK(usable_host_memory(root.path()) == 4096);
}

}  // namespace
}  // namespace tilesim
