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

void Report::write(const std::string& folder) const {
  traces::OutputFolder files(folder);
  traces::add_report_files(*report_, files);
  files.commit();
}

}  // namespace tilesim
