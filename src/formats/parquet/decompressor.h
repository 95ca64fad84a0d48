#pragma once

#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith::pages {

/// Expands one page after another into the same memory. For one thread.
class Decompressor {
 public:
  explicit Decompressor(arrow::Compression::type codec);
  ~Decompressor();

  /// The result is valid until the next call. Throws DataError unless it has just that size.
  std::string_view expand(std::string_view stored, int64_t size);

  /// Hands over the memory of the last result, if that is not the input itself.
  BufferPtr release() { return std::move(buffer_); }

 private:
  arrow::Compression::type codec_;
  std::unique_ptr<arrow::util::Codec> arrow_codec_;
  BufferPtr buffer_;
};

}  // namespace shardsmith::pages
