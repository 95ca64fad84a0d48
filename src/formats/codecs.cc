#include "formats/codecs.h"

#include <libdeflate.h>
#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>

#include "formats/fastlz.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

template <typename T, auto kFree>
class Context {
 public:
  template <typename Make>
  T* get(Make make) {
    if (!context_) context_.reset(make());
    if (!context_) throw std::bad_alloc();
    return context_.get();
  }

 private:
  struct Free {
    void operator()(T* context) const { kFree(context); }
  };
  std::unique_ptr<T, Free> context_;
};

[[noreturn]] void damaged() { throw DataError("compressed data is damaged"); }

int as_int(size_t size) { return static_cast<int>(std::min<size_t>(size, INT32_MAX)); }

}  // namespace

struct Codecs::Contexts {
  Context<ZSTD_DCtx, ZSTD_freeDCtx> from_zstd;
  Context<ZSTD_CCtx, ZSTD_freeCCtx> to_zstd;
  Context<libdeflate_decompressor, libdeflate_free_decompressor> from_zlib;
  std::array<Context<libdeflate_compressor, libdeflate_free_compressor>, 10> to_zlib;
};

Codecs::Codecs() : contexts_(std::make_unique<Contexts>()) {}
Codecs::~Codecs() = default;

int64_t Codecs::decode(Codec codec, std::string_view stored, std::span<char> out) {
  size_t size = SIZE_MAX;
  if (codec == Codec::kBloscLz) {
    size = decode_blosclz(stored, out);
  } else if (codec == Codec::kLzf) {
    size = decode_lzf(stored, out);
  } else if (codec == Codec::kZstd) {
    size = ZSTD_decompressDCtx(contexts_->from_zstd.get(ZSTD_createDCtx), out.data(), out.size(),
                               stored.data(), stored.size());
  } else if (codec != Codec::kZlib) {
    size =
        LZ4_decompress_safe(stored.data(), out.data(), as_int(stored.size()), as_int(out.size()));
  } else if (libdeflate_zlib_decompress(contexts_->from_zlib.get(libdeflate_alloc_decompressor),
                                        stored.data(), stored.size(), out.data(), out.size(),
                                        &size) != LIBDEFLATE_SUCCESS) {
    damaged();
  }
  // The other codecs' errors are all huge as sizes.
  if (size > out.size()) damaged();
  return static_cast<int64_t>(size);
}

void Codecs::decode_start(Codec codec, std::string_view stored, std::span<char> out,
                          int64_t needed) {
  if (codec == Codec::kLz4 && needed < std::ssize(out)) {
    if (LZ4_decompress_safe_partial(stored.data(), out.data(), as_int(stored.size()),
                                    as_int(needed), as_int(out.size())) < needed) {
      damaged();
    }
  } else if (decode(codec, stored, out) != std::ssize(out)) {
    damaged();
  }
}

int64_t Codecs::encode(Codec codec, int level, std::string_view plain, std::span<char> out) {
  const int size = as_int(plain.size());
  const int room = as_int(out.size());
  switch (codec) {
    case Codec::kLz4:
      return LZ4_compress_fast(plain.data(), out.data(), size, room, 10 - level);
    case Codec::kLz4Hc:
      return LZ4_compress_HC(plain.data(), out.data(), size, room, level);
    case Codec::kZlib:
      return static_cast<int64_t>(libdeflate_zlib_compress(
          contexts_->to_zlib.at(level).get([&] { return libdeflate_alloc_compressor(level); }),
          plain.data(), size, out.data(), room));
    case Codec::kZstd: {
      const size_t written =
          ZSTD_compressCCtx(contexts_->to_zstd.get(ZSTD_createCCtx), out.data(), room, plain.data(),
                            size, level < 9 ? (2 * level) - 1 : ZSTD_maxCLevel());
      return ZSTD_isError(written) != 0 ? 0 : static_cast<int64_t>(written);
    }
    default:
      return static_cast<int64_t>(encode_blosclz(plain, out));
  }
}

}  // namespace shardsmith
