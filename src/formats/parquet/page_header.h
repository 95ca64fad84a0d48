#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

}  // namespace shardsmith::pages
