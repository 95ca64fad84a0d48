// Thrift's compact protocol: a struct is fields and a zero byte. A field starts with a byte of the
// step from the last field's number and its type. Arrow's parser is not public, and allocates.

#include "formats/parquet/page.h"

#include <zstd.h>

#include <utility>

#include "formats/expansion.h"
#include "formats/parquet/bytes.h"

namespace shardsmith::pages {
namespace {

enum Wire : uint8_t {
  kTrue = 1,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct
};

int32_t take_int(std::string_view& bytes) {
  const uint64_t zigzag = take_varint(bytes);
  return static_cast<int32_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

// Calls field(number, type), which must take the value.
template <typename Field>
void take_struct(std::string_view& bytes, const Field& field) {
  int64_t number = 0;
  for (uint8_t lead = take_byte(bytes); lead != 0; lead = take_byte(bytes)) {
    number = lead >> 4 != 0 ? number + (lead >> 4) : take_int(bytes);
    field(number, lead & 15);
  }
}

void skip(std::string_view& bytes, int type, int depth = 0) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest) fail_page();
  if (type == kByte || type == kDouble) {
    take_bytes(bytes, type == kByte ? 1 : 8);
  } else if (type >= kI16 && type <= kI64) {
    take_varint(bytes);
  } else if (type == kBinary) {
    take_bytes(bytes, take_varint(bytes));
  } else if (type == kList || type == kSet) {
    const uint8_t lead = take_byte(bytes);
    const int element = (lead & 15) <= kFalse ? kByte : lead & 15;
    for (uint64_t left = lead >> 4 == 15 ? take_varint(bytes) : lead >> 4; left > 0; --left) {
      skip(bytes, element, depth + 1);
    }
  } else if (type == kStruct) {
    take_struct(bytes, [&](int64_t, int inner) { skip(bytes, inner, depth + 1); });
  } else if (type != kTrue && type != kFalse) {
    fail_page();
  }
}

// Reads a struct whose first fields are numbers, into the places that are not null.
void take_numbers(std::string_view& bytes, std::initializer_list<int32_t*> places,
                  PageHeader& page) {
  constexpr int kIsCompressed = 7;
  take_struct(bytes, [&](int64_t number, int type) {
    int32_t* const place =
        number >= 1 && number <= std::ssize(places) ? places.begin()[number - 1] : nullptr;
    if (number == kIsCompressed && type == kFalse) page.compressed = false;
    if (place != nullptr && type == kI32) {
      *place = take_int(bytes);
      if (*place < 0) fail_page();
    } else {
      skip(bytes, type);
    }
  });
}

// Arrow makes a new context for each call, which costs more than a small page does.
ZSTD_DCtx* zstd_context() {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

// It fails for a frame whose window is larger than zstd streams by default.
bool expand_zstd_start(std::string_view stored, std::span<char> out) {
  ZSTD_DCtx_reset(zstd_context(), ZSTD_reset_session_only);
  ZSTD_inBuffer from{stored.data(), stored.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  return ZSTD_isError(ZSTD_decompressStream(zstd_context(), &to, &from)) == 0 && to.pos == to.size;
}

}  // namespace

PageHeader take_page(std::string_view& bytes) {
  PageHeader page;
  int32_t stored_bytes = -1;
  take_struct(bytes, [&](int64_t number, int type) {
    if (type == kI32 && number <= 4) {
      const int32_t value = take_int(bytes);
      if (number == 1) page.kind = value;
      if (number == 2) page.uncompressed_bytes = value;
      if (number == 3) stored_bytes = value;
      if (number == 4) page.crc = static_cast<uint32_t>(value);
    } else if (type == kStruct && number == 5) {
      take_numbers(
          bytes,
          {&page.values, &page.encoding, &page.definition_encoding, &page.repetition_encoding},
          page);
    } else if (type == kStruct && number == 7) {
      take_numbers(bytes, {&page.values, &page.encoding}, page);
    } else if (type == kStruct && number == 8) {
      take_numbers(bytes,
                   {&page.values, nullptr, nullptr, &page.encoding, &page.definition_bytes,
                    &page.repetition_bytes},
                   page);
    } else {
      skip(bytes, type);
    }
  });
  if (stored_bytes < 0 || page.uncompressed_bytes < 0) fail_page();
  page.body = take_bytes(bytes, stored_bytes);
  return page;
}

std::string_view Decompressor::expand(std::string_view stored, int64_t size) {
  if (codec_ == arrow::Compression::UNCOMPRESSED) return stored;
  if (size < 0) fail_page();
  if (size == 0) return "";
  check_expansion(std::ssize(stored), size);
  if (!buffer_ || buffer_->size() < size) buffer_ = allocate<char>(size + (size / 8));
  int64_t produced = 0;
  if (codec_ == arrow::Compression::ZSTD) {
    produced = static_cast<int64_t>(ZSTD_decompressDCtx(zstd_context(), buffer_->mutable_data(),
                                                        size, stored.data(), stored.size()));
  } else {
    if (!arrow_codec_) arrow_codec_ = unwrap(arrow::util::Codec::Create(codec_));
    produced = unwrap(arrow_codec_->Decompress(std::ssize(stored),
                                               reinterpret_cast<const uint8_t*>(stored.data()),
                                               size, buffer_->mutable_data()));
  }
  if (produced != size) fail_page();
  return {buffer_->data_as<char>(), static_cast<size_t>(size)};
}

std::string_view Decompressor::expand_start(std::string_view stored, int64_t size, size_t wanted) {
  const bool is_snappy = codec_ == arrow::Compression::SNAPPY;
  if ((!is_snappy && codec_ != arrow::Compression::ZSTD) || std::cmp_greater(2 * wanted, size)) {
    return expand(stored, size);
  }
  check_expansion(std::ssize(stored), size);
  if (!buffer_ || std::cmp_less(buffer_->size(), wanted)) buffer_ = allocate<char>(wanted);
  const std::span<char> out(buffer_->mutable_data_as<char>(), wanted);
  if (is_snappy) expand_snappy_start(stored, out);
  if (!is_snappy && !expand_zstd_start(stored, out)) return expand(stored, size);
  return {out.data(), out.size()};
}

}  // namespace shardsmith::pages
