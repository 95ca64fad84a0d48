#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/parquet/chunk_encoder.h"

namespace shardsmith::pages {

void append_varint(std::string& bytes, uint64_t value);
void append_uint32(std::string& bytes, uint32_t value);

/// Levels below 256, as runs of repeats.
class LevelWriter {
 public:
  void add(int level, int64_t count) {
    if (count == 0) return;
    if (level != level_) end_run();
    level_ = level;
    count_ += count;
  }

  /// Appends the levels so far, after their length, and starts again.
  void move_to(std::string& page);

 private:
  void end_run();

  std::string runs_;
  int level_ = 0;
  int64_t count_ = 0;
};

struct PageContents {
  /// As it is stored, and its size before compression.
  std::string_view body;
  size_t uncompressed_bytes;
  int64_t levels;
  int64_t rows;
  bool uses_dictionary;
};

/// Throws DataError for a page past the format's 2 GiB.
void append_data_page(EncodedPages& pages, const PageContents& contents);

std::string dictionary_page(std::string_view plain_values, int64_t entries);

}  // namespace shardsmith::pages
