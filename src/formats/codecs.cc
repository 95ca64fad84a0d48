#include "formats/codecs.h"

#include <libdeflate.h>
#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "formats/lz4_rows.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

// LZF, and BloscLZ, which descends from it. Neither has a library that offers single streams.
//
// A control byte below 32 is followed by that many literals and one more. Any other holds a match's
// length less 2 in its high 3 bits, where 7 says that further bytes add to it, and the high 5 bits
// of its distance less 1, whose low 8 come next. BloscLZ adds bytes to a length for as long as they
// are 255, follows the greatest distance with 16 more bits, and ignores the first byte's high bits.
constexpr size_t kMostLiterals = 32;
constexpr size_t kFarDistance = 8192;

void copy_match(char* to, size_t distance, size_t length) {
  constexpr size_t kStep = 16;
  if (distance == 1) {
    std::memset(to, to[-1], length);
  } else if (distance >= kStep) {
    for (size_t i = 0; i < length; i += kStep) std::memcpy(to + i, to + i - distance, kStep);
  } else {
    for (size_t i = 0; i < length; ++i) to[i] = (to - distance)[i];
  }
}

// Returns the size, or SIZE_MAX for damage. `out` is followed by kDecodingSlack spare bytes.
template <bool kBlosc>
size_t decode_fastlz(std::string_view stored, std::span<char> out) {
  size_t read = 0;
  size_t written = 0;
  // Reading past the end gives zeros, and is noticed afterwards.
  const auto next = [&]() -> size_t {
    return read++ < stored.size() ? uint8_t(stored[read - 1]) : 0;
  };
  while (read < stored.size()) {
    const size_t control = kBlosc && read == 0 ? next() & 31 : next();
    if (control < kMostLiterals) {
      const size_t length = control + 1;
      if (read + length > stored.size() || written + length > out.size()) return SIZE_MAX;
      if (read + kMostLiterals <= stored.size()) {
        std::memcpy(&out[written], &stored[read], kMostLiterals);
      } else {
        std::memcpy(&out[written], &stored[read], length);
      }
      read += length;
      written += length;
      continue;
    }
    size_t length = (control >> 5) + 2;
    for (bool more = control >> 5 == 7; more;) {
      const size_t added = next();
      length += added;
      more = kBlosc && added == 255;
    }
    size_t distance = ((control & 31) << 8) + next() + 1;
    if (kBlosc && distance == kFarDistance) {
      distance += next() << 8;
      distance += next();
    }
    if (read > stored.size() || distance > written || written + length > out.size())
      return SIZE_MAX;
    copy_match(&out[written], distance, length);
    written += length;
  }
  return written;
}

// Returns zero if it does not fit.
size_t encode_blosclz(std::string_view plain, std::span<char> out) {
  size_t written = 0;
  const auto put = [&](size_t byte) {
    if (written++ < out.size()) out[written - 1] = static_cast<char>(byte);
  };
  size_t done = 0;
  const auto put_literals = [&](size_t end) {
    while (done < end) {
      size_t count = std::min(end - done, kMostLiterals);
      for (put(count - 1); count > 0; --count) put(plain[done++]);
    }
  };
  std::array<uint32_t, 1 << 12> last_seen{};
  // Blosc's decoder needs a stream to end with literals.
  const size_t limit = plain.size() - std::min<size_t>(plain.size(), 2);
  for (size_t at = 1; at + 4 <= limit && written < out.size();) {
    uint32_t word = 0;
    std::memcpy(&word, &plain[at], sizeof word);
    uint32_t& seen = last_seen[(word * 2654435761U) >> 20];
    const size_t distance = at - seen;
    seen = static_cast<uint32_t>(at);
    size_t length = 0;
    while (distance < kFarDistance && at + length < limit &&
           plain[at + length] == plain[at + length - distance]) {
      ++length;
    }
    if (length < 4) {
      at += 1 + ((at - done) / 64);
      continue;
    }
    put_literals(at);
    put(std::min<size_t>(length - 2, 7) << 5 | (distance - 1) >> 8);
    if (length >= 9) {
      for (size_t i = 0; i < (length - 9) / 255; ++i) put(255);
      put((length - 9) % 255);
    }
    put(distance - 1);
    done = at += length;
  }
  put_literals(plain.size());
  return written <= out.size() ? written : 0;
}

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

// A stream may have several members.
size_t decode_gzip(libdeflate_decompressor* context, std::string_view stored, std::span<char> out) {
  size_t size = 0;
  for (size_t read = 0, written = 0; !stored.empty(); stored.remove_prefix(read), size += written) {
    if (libdeflate_gzip_decompress_ex(context, stored.data(), stored.size(), out.data() + size,
                                      out.size() - size, &read, &written) != LIBDEFLATE_SUCCESS) {
      damaged();
    }
  }
  return size;
}

// Whether it is one frame that is not cut off, has no checksum to be checked at its end, and does
// not say that it has another size.
bool may_stop_early(std::string_view stored, size_t size) {
  constexpr size_t kDescriptor = 4;
  constexpr char kHasChecksum = 0x04;
  const auto stated = ZSTD_getFrameContentSize(stored.data(), stored.size());
  return (stated == size || stated == ZSTD_CONTENTSIZE_UNKNOWN) &&
         (stored[kDescriptor] & kHasChecksum) == 0 &&
         ZSTD_findFrameCompressedSize(stored.data(), stored.size()) == stored.size();
}

// Feeds the decoder a block at a time, which it decodes straight into `out`.
void decode_zstd_start(ZSTD_DCtx* context, std::string_view stored, std::span<char> out,
                       size_t needed) {
  constexpr auto kStableOutBuffer = ZSTD_d_experimentalParam2;
  ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_DCtx_setParameter(context, kStableOutBuffer, 1);
  ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, 31);
  ZSTD_inBuffer input{stored.data(), 0, 0};
  ZSTD_outBuffer output{out.data(), out.size(), 0};
  for (size_t next = 1; output.pos < needed;) {
    if (next == 0 || input.pos == stored.size()) damaged();
    input.size = std::min(input.pos + next, stored.size());
    next = ZSTD_decompressStream(context, &output, &input);
    if (ZSTD_isError(next) != 0 || (next == 0 && output.pos < out.size())) damaged();
  }
}

}  // namespace

int zstd_level(int level) { return level < 9 ? (2 * level) - 1 : ZSTD_maxCLevel(); }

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
    size = decode_fastlz<true>(stored, out);
  } else if (codec == Codec::kLzf) {
    size = decode_fastlz<false>(stored, out);
  } else if (codec == Codec::kZstd) {
    size = ZSTD_decompressDCtx(contexts_->from_zstd.get(ZSTD_createDCtx), out.data(), out.size(),
                               stored.data(), stored.size());
  } else if (codec == Codec::kGzip) {
    size = decode_gzip(contexts_->from_zlib.get(libdeflate_alloc_decompressor), stored, out);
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
  if (codec == Codec::kLz4 && has_lz4_rows(stored)) {
    if (decode_lz4_rows(stored, out, needed) < needed) damaged();
  } else if (codec == Codec::kLz4 && needed < std::ssize(out)) {
    if (LZ4_decompress_safe_partial(stored.data(), out.data(), as_int(stored.size()),
                                    as_int(needed), as_int(out.size())) < needed) {
      damaged();
    }
  } else if (codec == Codec::kZstd && out.size() > ZSTD_BLOCKSIZE_MAX && needed < std::ssize(out) &&
             may_stop_early(stored, out.size())) {
    decode_zstd_start(contexts_->from_zstd.get(ZSTD_createDCtx), stored, out, needed);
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
      const size_t written = ZSTD_compressCCtx(contexts_->to_zstd.get(ZSTD_createCCtx), out.data(),
                                               room, plain.data(), size, zstd_level(level));
      return ZSTD_isError(written) != 0 ? 0 : static_cast<int64_t>(written);
    }
    default:
      return static_cast<int64_t>(encode_blosclz(plain, out));
  }
}

}  // namespace shardsmith
