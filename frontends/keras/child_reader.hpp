#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tilesim::frontends {

/// Answers questions in a process of its own, for a library that a damaged file can crash or hang.
class ChildReader {
 public:
  using Message = std::vector<std::string>;

  /// `answer` runs only in the child, which may take so much CPU time in all.
  ChildReader(const std::function<Message(const Message&)>& answer, int seconds);
  ChildReader(const ChildReader&) = delete;
  ChildReader& operator=(const ChildReader&) = delete;
  ~ChildReader();

  /// Nothing if the child has died. An InputError of the child's is thrown here.
  std::optional<Message> ask(const Message& question) const;

 private:
  pid_t child_ = -1;
  int socket_ = -1;
};

}  // namespace tilesim::frontends
