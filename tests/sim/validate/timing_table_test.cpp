#include <catch2/catch.hpp>

#include "sim/validate/measurements.hpp"
#include "tests/support/cli.hpp"

namespace tilesim::sim {

TEST_CASE("A CSV of timings reads the same however a spreadsheet saves it") {
  const std::string text = GENERATE(
      "arch,model,model.batch,seconds\nipu-bow,resnet18,4,0.00125\n",
      "arch,model,batch,time\nipu-bow,resnet18,4,1.25 ms",
      "\xEF\xBB\xBF"
      "Timings of May;;;\r\n;;;\r\nArch;Model;Batch;Latency [ms]\r\nipu-bow;resnet18;4;1,25\r\n;;;\r\n",
      "sep=;\narch;model;batch;time (\u00b5s);note\nipu-bow;resnet18;4,0;1.250,0;\"a \"\"warm\"\";\nrun\"\n",
      "arch\tmodel\tset\ttime_ns\ripu-bow\tresnet18\tmodel.batch=4\t1,250,000\r",
      "model,time,unit,arch,model.batch,# date\nresnet18,\"1,25\",Milliseconds,ipu-bow,4,May\n",
      "arch,model,batch,cycles,seconds\n ipu-bow , resnet18 ,4,,1.25E-03\n",
      "arch;model;batch;ms\nipu-bow;resnet18;4;1,250\nipu-bow;resnet50;4;0,5\n");
  CAPTURE(text);
  const Measurement row = read_measurements(testing::TempFolder().write("mine.CSV", text)).rows.at(0);
  CHECK(row.arch == "ipu-bow");
  CHECK(row.model.text == "resnet18");
  CHECK(row.settings == Settings{{"model.batch", row.settings.at("model.batch")}});
  CHECK(settings_of(row.settings, "model").front().integer() == 4);
  CHECK(row.measured == Approx(1.25e-3));
  CHECK_FALSE(row.in_cycles);
}

TEST_CASE("Mistakes in a CSV of timings are named with their line and column") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"model,ms\n\nresnet18,", "mine.csv:3: column 2: the row has no time"},
      {"model,ms,cycles\nresnet18,1,2", "mine.csv:2: column 3: the row has two times"},
      {"model,time\nresnet18,3 kg", "mine.csv:2: column 2: 'kg' is not a unit of time"},
      {"model,time (fps)\nresnet18,3", "mine.csv:1: column 2: 'fps' in"},
      {"model,time,unit\nresnet18,3,kg", "mine.csv:2: column 3: 'kg' is not a unit"},
      {"model,ms,unit\nresnet18,3,us", "mine.csv:2: column 3: the unit is 'us' here"},
      {"model,time\nresnet18,3", "mine.csv:2: column 2: '3' has no unit"},
      {"model;ms\nresnet18;1,234", "mine.csv:2: column 2: '1,234' is ambiguous"},
      {"model;ms\nresnet18;1,5\nresnet50;1.234", "mine.csv:3: column 2: '1.234' is ambiguous"},
      {"model,ms\nresnet18,1,5", "mine.csv:2: column 3: '5' has no heading"},
      {"model,ms,note\nresnet18,1,5", "mine.csv:2: column 2: '1,5' may be one number"},
      {"model,ms\nresnet18,-2", "mine.csv:2: column 2: a time must be above 0"},
      {"model,ms\nresnet18,1.2.3", "mine.csv:2: column 2: expected a number"},
      {"model,ms\nresnet18,\"1", "mine.csv:2: column 2: a quote is never closed"},
      {"model,ms,precision\nresnet18,1,fp16", "mine.csv:1: column 3: unknown heading 'precision'"},
      {"model,ms\nresnet19,1", "mine.csv:2: column 1: model: unknown bundled model"},
      {"a,b\n1,2", "no line has the headings"},
  }));
  const testing::TempFolder folder;
  const testing::CliResult result = testing::cli(
      {"validate", folder.write("mine.csv", text), "--arch", "ipu-bow", "--out", folder.path("out")});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Catch::Contains(message));
}

}  // namespace tilesim::sim
