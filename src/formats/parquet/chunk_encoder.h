#pragma once

// Our own encoders for the two columns that make up nearly all of a text dataset. Arrow's writer
// spends tens of nanoseconds on each token's levels, and can compress only on one thread.

#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "columns/byte_sink.h"

namespace shardsmith::pages {

/// A page is closed, at the end of a row, once it has about this many bytes.
constexpr int64_t kPageBytes = 4 << 10;

/// Consecutive data pages of version 1, with their headers.
struct EncodedPages {
  struct Page {
    int32_t bytes;
    int64_t rows;
  };
  ByteSink bytes;
  std::vector<Page> pages;
  int64_t levels = 0;
  int64_t uncompressed_bytes = 0;
};

struct EncodedChunk {
  /// With its header. Empty if the values are plain.
  std::string dictionary_page;
  std::vector<EncodedPages> data;
};

/// Encodes one top-level column, a row group at a time.
class ChunkEncoder {
 public:
  virtual ~ChunkEncoder() = default;
  virtual arrow::Compression::type codec() const = 0;
  virtual void add(const arrow::ArrayData& rows) = 0;
  /// Ends the row group.
  virtual EncodedChunk finish() = 0;
};

/// For lists of unsigned integers of up to 32 bits: a dictionary, and bit-packed indices.
std::unique_ptr<ChunkEncoder> token_encoder(const arrow::Field& field);

/// For strings: plain, with LZ4.
std::unique_ptr<ChunkEncoder> text_encoder(const arrow::Field& field, int threads);

}  // namespace shardsmith::pages
