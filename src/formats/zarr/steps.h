#pragma once

// The filters and compressors of Zarr 2 and the codecs of Zarr 3, each as a step from bytes to
// bytes. Those that only say where items lie are not steps.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scratch.h"
#include "formats/zarr/data_type.h"

namespace shardsmith::zarr {

/// The most that one step may give.
constexpr int64_t kLargestDecoded = int64_t{2} << 30;

struct Step {
  enum Kind : uint8_t {
    // Compressors.
    kBlosc,
    kZstd,
    kGzip,
    kZlib,
    kLz4,
    kBz2,
    // Checksums.
    kCrc32c,
    kCrc32,
    kAdler32,
    kFletcher32,
    // The rest.
    kShuffle,
    kSwap,
    kPackBits,
    kDelta,
    kScale,
    kCast,
  };
  Kind kind;
  std::string name;
  /// The most that undoing it may give.
  int64_t plain_bytes = 0;
  /// Of what is shuffled or swapped.
  int64_t width = 1;
  /// Of a checksum.
  bool is_at_start = false;
  Dtype plain;
  Dtype coded;
  double scale = 1;
  double offset = 0;

  bool compresses() const { return kind <= kBz2; }
  bool is_checksum() const { return kind >= kCrc32c && kind <= kFletcher32; }
};

/// Steps in the order of writing.
struct Steps {
  explicit Steps(int64_t bytes = 0) : coded_bytes(bytes) {}

  /// `name` is as numcodecs has it, and `items` the type of what it is given. Throws DataError that
  /// names a codec that we lack.
  void add(const std::string& name, const Document& configuration, Dtype& items);
  void add_swap(int64_t width);

  /// Undoes all but the first `kept`. The result lies in `stored` or in a room. Throws DataError.
  std::string_view undo(std::string_view stored, Scratch& scratch,
                        std::span<ScratchBuffer, 2> rooms, size_t kept = 0) const;

  std::vector<Step> all;
  /// What they give: exactly or, if one compresses, at most.
  int64_t coded_bytes;

 private:
  void push(Step step);
};

}  // namespace shardsmith::zarr
