#include "sim/api/tilesim.hpp"
#include "traces/output_folder.hpp"
#include "traces/writers.hpp"

namespace tilesim {

std::int64_t Report::cycles() const { return report_->cycles.total(); }
double Report::seconds() const { return report_->seconds(); }
std::int64_t Report::flops() const {
  if (report_->flops >= 0x1p63) refuse("the step's FLOPs do not fit 64 bits; the report's JSON has them");
  return static_cast<std::int64_t>(report_->flops);
}
bool Report::fits() const { return report_->memory.fits; }
std::int64_t Report::peak_tile_bytes() const { return report_->memory.peak_tile_bytes; }

std::string Report::json() const { return traces::report_json(*report_); }
std::string Report::summary() const { return traces::summary_text(*report_); }

Files Report::files() const {
  Files files;
  traces::OutputFolder nowhere(std::nullopt, [&](Files contents) { files = std::move(contents); });
  traces::add_report_files(*report_, nowhere);
  nowhere.commit();
  return files;
}

void Report::write(const std::string& folder) const { write_files(files(), folder); }

void write_files(const Files& files, const std::string& folder) {
  traces::OutputFolder output(folder);
  for (const auto& [name, content] : files) output.add(name, content);
  output.commit();
}

}  // namespace tilesim
