#include "traces/writers.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <thread>

#include "tests/support/cli.hpp"
#include "tests/support/full_disk.hpp"
#include "traces/csv.hpp"
#include "traces/output_folder.hpp"

namespace tilesim::traces {
namespace {

using Catch::Contains;
using FileNames = std::vector<std::string>;

void commit_files(const testing::TempFolder& folder, const FileNames& names, const std::string& content) {
  OutputFolder output(folder.path());
  for (const std::string& name : names) output.add(name, content);
  output.commit();
}

/// One layer at 1 GHz: a sync of 100 cycles, an exchange of 400, and 1,500 of compute.
Report two_step_report() {
  Report report{.model = "net", .arch = "chip", .clock_hertz = 1e9};
  report.cycles.counts = {1500, 400, 100};
  report.layers = {{.name = "a\"b", .op = "dense", .cycles = report.cycles}};
  report.steps = {{.name = "move", .layer = 0}, {.name = "multiply", .layer = 0}};
  report.timeline = {{0, 0, Engine::Tiles, Activity::Sync, 0, 100, 0},
                     {0, 0, Engine::Tiles, Activity::Exchange, 100, 400, 0},
                     {0, 1, Engine::Tiles, Activity::Compute, 500, 1500, 0}};
  report.tile_details = {{.tile = 3, .busy_cycles = {0, 1200}}};
  report.tiles = {{.tile = 3, .peak_bytes = 3000}};
  report.memory = {.fits = false, .tile_capacity_bytes = 2048, .peak_tile_bytes = 3000, .peak_step = 1};
  report.variables = {{.name = "dead", .fullest_tile_bytes = 900, .first_step = 0, .last_step = 0},
                      {.name = "held", .fullest_tile_bytes = 800, .first_step = 0, .last_step = 1}};
  return report;
}

TEST_CASE("text stays text in a CSV file") {
  Csv csv;
  csv.text("=1+1").text("a,\"b\"").text("a;b").text("a-b").text("").number(-4).end_row();
  CHECK(csv.content() == "'=1+1,\"a,\"\"b\"\"\",\"a;b\",a-b,,-4\n");
}

TEST_CASE("a trace spans each layer over its steps, and shows chosen tiles") {
  const std::string trace = trace_json(two_step_report());
  CHECK_THAT(trace, Contains(R"("name":"a\"b","cat":"forward","pid":1,"tid":1,"ts":0.000,"dur":2.000)"));
  CHECK_THAT(trace, Contains(R"("name":"move","cat":"exchange","pid":1,"tid":2,"ts":0.100,"dur":0.400)"));
  CHECK_THAT(trace, Contains(R"("tile 3")") && Contains(R"("tid":13,"ts":0.500,"dur":1.200)"));
}

TEST_CASE("the summary and the overflow message give the report's figures") {
  const Report report = two_step_report();
  CHECK_THAT(summary_text(report),
             Contains("2,000 cycles, 2 us") && Contains("compute 75.0%, exchange 20.0%, sync 5.0%"));
  CHECK_THAT(overflow_text(report),
             Contains("tile 3 at step 1") && Contains("3,000") && Contains("held") && !Contains("dead"));
}

TEST_CASE("a new result replaces the earlier one, and nothing else") {
  const testing::TempFolder folder;
  folder.write("notes.txt", "mine");
  commit_files(folder, {"a.csv", "b.csv"}, "first");
  commit_files(folder, {"a.csv"}, "second");
  CHECK(folder.list() == FileNames{".tilesim-files", "a.csv", "notes.txt"});
  CHECK_THROWS_WITH(commit_files(folder, {"a.csv", "notes.txt"}, "third"),
                    Contains("not written by tilesim"));
  CHECK(folder.read("a.csv") == "second");
  CHECK(folder.read("notes.txt") == "mine");
}

TEST_CASE("a failed write leaves the earlier result") {
  const testing::TempFolder folder;
  commit_files(folder, {"a.csv", "b.csv"}, "first");
  const auto overfill = [&] {
    const testing::FileSizeLimit limit(100);
    OutputFolder output(folder.path());
    output.add("a.csv", "second");
    output.add("b.csv", std::string(1000, 'x'));
    output.commit();
  };
  CHECK_THROWS_WITH(overfill(), Contains("cannot write"));
  CHECK(folder.read("a.csv") == "first");
  CHECK(folder.list() == FileNames{".tilesim-files", "a.csv", "b.csv"});
}

TEST_CASE("Ctrl-C while the files move in takes effect once all have") {
  const testing::TempFolder folder;
  commit_files(folder, {"a.csv", "b.csv", "old.csv"}, "first");
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGINT, SIG_DFL);
    const std::thread bystander(pause);
    // The kernel sends the signal at the first move.
    const int watch = inotify_init();
    inotify_add_watch(watch, folder.path().c_str(), IN_MOVED_TO);
    fcntl(watch, F_SETOWN, getpid());
    fcntl(watch, F_SETSIG, SIGINT);
    fcntl(watch, F_SETFL, O_ASYNC);
    commit_files(folder, {"a.csv", "b.csv"}, "second");
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WTERMSIG(status) == SIGINT);
  CHECK(folder.read("a.csv") + folder.read("b.csv") == "secondsecond");
  CHECK(folder.list() == FileNames{".tilesim-files", "a.csv", "b.csv"});
}

TEST_CASE("no name leads outside the output folder, or onto another's file") {
  const testing::TempFolder folder;
  OutputFolder output(folder.path("out"));
  CHECK(output.add_named_after("../x", ".npy", "") == "_.._x.npy");
  CHECK(output.add_named_after("a/b", ".npy", "") == "a_b.npy");
  CHECK(output.add_named_after("A:b", ".npy", "") == "A_b-2.npy");
  output.commit();
  CHECK(folder.list() == FileNames{"out"});
}

}  // namespace
}  // namespace tilesim::traces
