#pragma once

// The codecs of array formats, each on one whole stream.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace shardsmith {

enum class Codec : uint8_t { kBloscLz, kLz4, kLz4Hc, kZlib, kZstd, kLzf, kGzip };

/// Decoding may write this far past the end of its output.
constexpr int64_t kDecodingSlack = 32;

/// zstd's own level for one of Blosc's.
int zstd_level(int level);

/// Keeps the codecs' contexts, for one thread at a time.
class Codecs {
 public:
  Codecs();
  ~Codecs();

  /// Returns how many bytes the stream gives. Throws DataError if it is damaged or gives too many.
  int64_t decode(Codec codec, std::string_view stored, std::span<char> out);

  /// For a stream that fills `out`, of which only the first `needed` bytes are wanted.
  void decode_start(Codec codec, std::string_view stored, std::span<char> out, int64_t needed);

  /// `level` is Blosc's, from 1 to 9. Returns the size, or zero if it does not fit. Not for LZF
  /// or gzip.
  int64_t encode(Codec codec, int level, std::string_view plain, std::span<char> out);

 private:
  struct Contexts;
  std::unique_ptr<Contexts> contexts_;
};

}  // namespace shardsmith
