#include "formats/parquet/decompressor.h"

#include <arrow/util/compression.h>
#include <zstd.h>

#include "formats/expansion.h"
#include "formats/parquet/bytes.h"

namespace shardsmith::pages {
namespace {

// Arrow makes a new context for each call, which costs more than a small page does.
size_t expand_zstd(std::string_view stored, uint8_t* to, int64_t size) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return ZSTD_decompressDCtx(context.get(), to, size, stored.data(), stored.size());
}

}  // namespace

Decompressor::Decompressor(arrow::Compression::type codec) : codec_(codec) {}
Decompressor::~Decompressor() = default;

std::string_view Decompressor::expand(std::string_view stored, int64_t size) {
  if (codec_ == arrow::Compression::UNCOMPRESSED) return stored;
  if (size < 0) fail_page();
  if (size == 0) return "";
  check_expansion(std::ssize(stored), size);
  if (!buffer_ || buffer_->size() < size) buffer_ = allocate<char>(size + (size / 8));
  int64_t produced = 0;
  if (codec_ == arrow::Compression::ZSTD) {
    produced = static_cast<int64_t>(expand_zstd(stored, buffer_->mutable_data(), size));
  } else {
    if (!arrow_codec_) arrow_codec_ = unwrap(arrow::util::Codec::Create(codec_));
    produced = unwrap(arrow_codec_->Decompress(std::ssize(stored),
                                               reinterpret_cast<const uint8_t*>(stored.data()),
                                               size, buffer_->mutable_data()));
  }
  if (produced != size) fail_page();
  return {buffer_->data_as<char>(), static_cast<size_t>(size)};
}

}  // namespace shardsmith::pages
