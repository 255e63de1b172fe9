#include "base/file.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include "base/text.hpp"

namespace tilesim {
namespace {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

}  // namespace

std::string read_file(const std::string& path, Bytes limit) {
  const OpenFile file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string content;
  std::array<char, 64 * kKiB> chunk{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ssize(content) > limit) refuse("{}: is larger than the limit of {}", path, format_bytes(limit));
  }
  if (!file || std::ferror(file.get()) != 0) refuse("cannot read {}: {}", path, std::strerror(errno));
  return content;
}

void write_file(const std::string& path, std::string_view content) {
  OpenFile file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fclose(file.release()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
  }
}

}  // namespace tilesim
