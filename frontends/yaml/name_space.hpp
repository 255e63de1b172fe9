#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/yaml/document.hpp"

namespace tilesim::frontends {

/// The tensor names that the layers of a model, or of one use of a block, can refer to.
class NameSpace {
 public:
  /// `layers` holds the names that the user chose, which made-up names avoid. A block's name space falls
  /// back on the model's, `outer`.
  explicit NameSpace(const Field& layers, const NameSpace* outer = nullptr);

  /// From now on, `local` stands for the tensor called `full`.
  void bind(const std::string& local, const std::string& full) { full_names_[local] = full; }
  /// Like bind, for a name that no layer makes.
  void bind_input(const std::string& local, const std::string& full);

  /// The full names of a list of references, such as "NAME", "NAME:1" and "NAME/kernel". Refuses unknown
  /// ones.
  std::vector<std::string> resolve(const Field& references) const;

  /// "relu", then "relu.2". Each turn of a repeat, told apart by `suffix`, counts on its own.
  std::string make_up(const std::string& word, const std::string& suffix);

 private:
  void reserve_names(const Field& layers);
  std::string find(const std::string& reference) const;

  const NameSpace* outer_;
  std::map<std::string, std::string> full_names_;
  std::set<std::string> reserved_;
  std::map<std::string, int> uses_;
};

}  // namespace tilesim::frontends
