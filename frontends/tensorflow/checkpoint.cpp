#include "frontends/tensorflow/checkpoint.hpp"

#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace tilesim::frontends {

std::map<std::string, std::string> read_checkpoint_index(const std::string& path) {
  constexpr Bytes kLargestIndex = 64 * kMiB;
  const auto check = [&](const leveldb::Status& status) {
    if (!status.ok()) refuse("{}: not a checkpoint's index, or a damaged one: {}", path, status.ToString());
  };
  const std::size_t size = read_file(path, kLargestIndex).size();
  leveldb::RandomAccessFile* opened_file = nullptr;
  check(leveldb::Env::Default()->NewRandomAccessFile(path, &opened_file));
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened_file);
  std::map<std::string, std::string> entries;
  try {
    leveldb::Options options;
    options.paranoid_checks = true;
    leveldb::Table* opened_table = nullptr;
    check(leveldb::Table::Open(options, file.get(), size, &opened_table));
    const std::unique_ptr<leveldb::Table> table(opened_table);
    leveldb::ReadOptions reading;
    reading.verify_checksums = true;
    const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(reading));
    Bytes total = 0;
    for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
      total += static_cast<Bytes>(entry->key().size() + entry->value().size()) + 1;
      if (total > kLargestIndex) refuse("{}: it unpacks to more than {}", path, format_bytes(kLargestIndex));
      entries[entry->key().ToString()] = entry->value().ToString();
    }
    check(entry->status());
  } catch (const std::bad_alloc&) {
    // The library allocates what a block claims to need before it reads the block.
    check(leveldb::Status::Corruption("a block is too large"));
  }
  return entries;
}

}  // namespace tilesim::frontends
