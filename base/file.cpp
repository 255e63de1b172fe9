#include "base/file.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/held_files.hpp"
#include "base/text.hpp"

namespace tilesim {
namespace {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void refuse_too_large(const std::string& path, Bytes limit) {
  refuse("{}: is larger than the limit of {}", path, format_bytes(limit));
}

}  // namespace

void check_file_size(const std::string& path, Bytes limit) {
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown && std::cmp_greater(size, limit)) refuse_too_large(path, limit);
}

std::string read_file(const std::string& path, Bytes limit) {
  if (const std::string* held = held_file(path)) {
    if (std::ssize(*held) > limit) refuse_too_large(path, limit);
    return *held;
  }
  check_file_size(path, limit);
  const OpenFile file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string content;
  std::array<char, 64 * kKiB> chunk{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ssize(content) > limit) refuse_too_large(path, limit);
  }
  if (!file || std::ferror(file.get()) != 0) refuse("cannot read {}: {}", path, std::strerror(errno));
  return content;
}

std::string read_text_file(const std::string& path, Bytes limit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = read_file(path, limit);
  if (text.find('\0') != std::string::npos) refuse("{}: is not UTF-8 text; save it as UTF-8", path);
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

void write_file(const std::string& path, std::string_view content) {
  OpenFile file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fclose(file.release()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
  }
}

void replace_file(const std::string& path, std::string_view content) {
  namespace fs = std::filesystem;
  const fs::path target = fs::weakly_canonical(path);
  const std::string partial = fmt::format("{}.{}.partial", target.string(), getpid());
  try {
    write_file(partial, content);
    if (fs::exists(target)) fs::permissions(partial, fs::status(target).permissions());
    fs::rename(partial, target);
  } catch (const std::system_error& error) {
    std::remove(partial.c_str());
    throw std::system_error(error.code(), "cannot write " + path);
  }
}

}  // namespace tilesim
