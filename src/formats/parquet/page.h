#pragma once

#include <arrow/util/compression.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith::pages {

/// PageHeader of parquet.thrift, with the fields of its kinds merged.
struct PageHeader {
  enum Kind : uint8_t { kDataV1 = 0, kIndex = 1, kDictionary = 2, kDataV2 = 3 };
  int32_t kind = kIndex;
  int32_t uncompressed_bytes = 0;
  std::optional<uint32_t> crc;
  /// Levels in a data page, nulls included; entries in a dictionary.
  int32_t values = 0;
  int32_t encoding = 0;
  /// Version 1 only.
  int32_t definition_encoding = 0;
  int32_t repetition_encoding = 0;
  /// Version 2 only.
  int32_t definition_bytes = 0;
  int32_t repetition_bytes = 0;
  bool compressed = true;
  /// As it is stored.
  std::string_view body;

  bool has_data() const { return kind == kDataV1 || kind == kDataV2; }
};

/// Takes a whole page from the front of the bytes. Throws DataError.
PageHeader take_page(std::string_view& bytes);

/// Fills `out` with the first bytes that a raw Snappy stream gives, and reads no further. It takes
/// time in proportion to those. Throws DataError.
void expand_snappy_start(std::string_view stored, std::span<char> out);

/// Expands one page after another into the same memory. For one thread.
class Decompressor {
 public:
  explicit Decompressor(arrow::Compression::type codec) : codec_(codec) {}

  /// The result is valid until the next call. Throws DataError unless it has just that size.
  std::string_view expand(std::string_view stored, int64_t size);

  /// At least the first `wanted` bytes of that, or all.
  std::string_view expand_start(std::string_view stored, int64_t size, size_t wanted);

  /// Hands over the memory of the last result, if that is not the input itself.
  BufferPtr release() { return std::move(buffer_); }

 private:
  arrow::Compression::type codec_;
  std::unique_ptr<arrow::util::Codec> arrow_codec_;
  BufferPtr buffer_;
};

}  // namespace shardsmith::pages
