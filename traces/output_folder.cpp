#include "traces/output_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/file.hpp"
#include "base/words.hpp"

namespace tilesim::traces {
namespace {

namespace fs = std::filesystem;

bool is_safe_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-' ||
         letter == '.';
}

bool is_plain_name(const std::string& name) {
  return !name.empty() && name.front() != '.' && std::ranges::all_of(name, is_safe_letter);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string file_list_text(const std::vector<std::string>& names) { return join(names, "\n") + "\n"; }

/// Makes Ctrl-C wait until the end of the scope. A mask would not do, as any thread may get the signal.
class HeldSignals {
 public:
  HeldSignals() {
    struct sigaction hold {};
    hold.sa_handler = [](int signal) { arrived_ = signal; };
    hold.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaction(signal, &hold, &before_[signal]);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (const auto& [signal, action] : before_) sigaction(signal, &action, nullptr);
    if (const int signal = arrived_.exchange(0); signal != 0) std::raise(signal);
  }

 private:
  static inline std::atomic<int> arrived_ = 0;
  std::map<int, struct sigaction> before_;
};

/// Training takes long, so only other weights replace its result.
bool holds_weights(const std::string& name) { return name == "weights.json" || name.starts_with("weight-"); }

}  // namespace

OutputFolder::OutputFolder(std::string path, std::string list_name)
    : path_(std::move(path)), list_name_(std::move(list_name)) {
  take_folder();
}

OutputFolder::OutputFolder(const std::optional<std::string>& path, Receiver receive)
    : path_(path.value_or("")), receive_(std::move(receive)) {
  if (path) take_folder();
}

void OutputFolder::take_folder() {
  std::error_code error;
  created_ = fs::create_directories(path_, error);
  if (error) refuse("cannot make the output folder '{}': {}", path_, error.message());
  if (access(path_.c_str(), R_OK | W_OK) != 0)
    refuse("cannot write to '{}': {}", path_, std::strerror(errno));
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  flock(lock_, LOCK_EX);
  fs::remove_all(staging_folder(), error);  // Left by a run that was killed.
}

OutputFolder::~OutputFolder() {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::remove_all(staging_folder(), ignored);
  if (created_) rmdir(path_.c_str());  // Succeeds only if nothing was committed.
  close(lock_);
}

std::string OutputFolder::staging_folder() const { return path_ + "/.tilesim-partial"; }

void OutputFolder::add(const std::string& name, std::string content) {
  ensure(is_plain_name(name), "an output file has a plain name");
  folded_names_.insert(lower_case(name));
  contents_[name] = std::move(content);
}

std::string OutputFolder::add_named_after(const std::string& text, const std::string& extension,
                                          std::string content) {
  constexpr std::size_t kLongestStem = 120;
  std::string stem = text.substr(0, kLongestStem);
  std::ranges::replace_if(stem, std::not_fn(is_safe_letter), '_');
  if (!is_plain_name(stem)) stem.insert(0, "_");
  std::string name = stem + extension;
  for (int copy = 2; folded_names_.contains(lower_case(name)); ++copy)
    name = fmt::format("{}-{}{}", stem, copy, extension);
  add(name, std::move(content));
  return name;
}

std::string OutputFolder::scratch_path(const std::string& name) const {
  if (path_.empty()) refuse("writing the {} needs a folder; give --out", name);
  fs::create_directories(staging_folder());
  return staging_folder() + "/" + name;
}

std::set<std::string> OutputFolder::earlier_files() const {
  const fs::path list = fs::path(path_) / list_name_;
  if (!fs::exists(list)) return {};
  std::set<std::string> names;
  for (const std::string& name : split(read_file(list, 64 * kMiB), '\n')) {
    if (is_plain_name(name) && fs::is_regular_file(fs::symlink_status(fs::path(path_) / name)))
      names.insert(name);
  }
  return names;
}

void OutputFolder::commit() {
  if (!path_.empty()) write_files();
  if (receive_) receive_(std::move(contents_));
}

void OutputFolder::write_files() const {
  const fs::path folder = path_;
  const fs::path staging = staging_folder();
  std::set<std::string> ours = earlier_files();
  std::vector<std::string> staying = keys_of(contents_);
  if (!std::ranges::any_of(staying, holds_weights))
    std::ranges::copy_if(ours, std::back_inserter(staying), holds_weights);
  for (const std::string& name : keys_of(contents_)) {
    if (ours.insert(name).second && fs::exists(fs::symlink_status(folder / name))) {
      refuse("{} was not written by tilesim; move it, or choose another --out", (folder / name).string());
    }
  }

  const HeldSignals held;
  try {
    fs::create_directories(staging);
    for (const auto& [name, content] : contents_) write_file(staging / name, content);
    // While both results' files are in the folder, the list names them all.
    write_file(staging / ".both", file_list_text({ours.begin(), ours.end()}));
    write_file(staging / list_name_, file_list_text(staying));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(),
                            fmt::format("cannot write to '{}', which is left as it was", path_));
  }
  fs::rename(staging / ".both", folder / list_name_);
  for (const std::string& name : ours) {
    if (contents_.contains(name)) {
      fs::rename(staging / name, folder / name);
    } else if (std::ranges::find(staying, name) == staying.end()) {
      fs::remove(folder / name);
    }
  }
  fs::rename(staging / list_name_, folder / list_name_);
  fs::remove_all(staging);
}

}  // namespace tilesim::traces
