#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace tilesim::traces {

/// Collects a command's files and puts them into a folder all at once. Until commit() succeeds, the folder
/// keeps its earlier result. A list in the folder records what tilesim wrote; no other file is replaced or
/// removed.
class OutputFolder {
 public:
  static constexpr const char* kListName = ".tilesim-files";
  using Receiver = std::function<void(std::map<std::string, std::string> contents)>;

  /// Creates the folder, and waits until no other process writes to it. Results with lists of different
  /// names can share a folder.
  explicit OutputFolder(std::string path, std::string list_name = kListName);
  /// commit() also hands the files to `receive`, if it is set. Without a path, nothing is written.
  OutputFolder(const std::optional<std::string>& path, Receiver receive);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// `name` is a plain file name.
  void add(const std::string& name, std::string content);
  /// Adds a file named after a user's text, made safe and unique, and returns that name.
  std::string add_named_after(const std::string& text, const std::string& extension, std::string content);
  /// For a writer that needs a path. The file is removed with this object.
  std::string scratch_path(const std::string& name) const;

  /// Moves the files in, and removes those of the earlier result that are left, except saved weights.
  void commit();

 private:
  void take_folder();
  void write_files() const;
  std::string staging_folder() const;
  std::set<std::string> earlier_files() const;

  std::string path_;  // Empty: none.
  std::string list_name_ = kListName;
  Receiver receive_;
  bool created_ = false;
  int lock_ = -1;
  std::map<std::string, std::string> contents_;
  std::set<std::string> folded_names_;  // Some file systems ignore letter case.
};

}  // namespace tilesim::traces
