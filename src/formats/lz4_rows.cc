// A block is a run of sequences: a token with two 4-bit lengths, literals, a 16-bit distance, and a
// match. A length of 15 is followed by bytes that add to it, up to one that is not 255. The last
// sequence has only literals.
//
// A processor cannot load bytes that it has just stored in several pieces until those stores reach
// its cache, and on padded rows liblz4 spends most of its time in that wait. So a match that
// repeats the match before it is copied from where that one was, and a short period stays in a
// register.

#include "formats/lz4_rows.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/codecs.h"

namespace shardsmith {
namespace {

constexpr size_t kCopyStep = 16;
static_assert(kDecodingSlack >= 2 * kCopyStep);

// The processor's own prefetching stops at the end of each page of a map.
constexpr size_t kPrefetchDistance = 2048;

// Keeps that distance ahead of a reader that has just taken this many bytes.
void prefetch_past(const char* place, size_t taken) {
  for (size_t at = kPrefetchDistance - std::min(taken, kPrefetchDistance); at < kPrefetchDistance;
       at += 64)
    __builtin_prefetch(place + at, 0, 2);
}

// It may read and write up to kBytes past the end.
template <size_t kBytes>
[[gnu::always_inline]] inline void copy_in_steps(char* to, const char* from, size_t length) {
  std::memcpy(to, from, kBytes);
  for (size_t at = kBytes; at < length; at += kBytes) std::memcpy(to + at, from + at, kBytes);
}

[[gnu::noinline]] void repeat_period(char* to, size_t period, size_t length) {
  using Wide = unsigned __int128;
  static constexpr std::array<uint8_t, kCopyStep> kWholePeriods = {0,  16, 16, 15, 16, 15, 12, 14,
                                                                   16, 9,  10, 11, 12, 13, 14, 15};
  Wide pattern = 0;
  std::memcpy(&pattern, to - period, sizeof pattern);
  pattern &= (Wide{1} << (8 * period)) - 1;
  for (size_t filled = period; filled < kCopyStep; filled *= 2) pattern |= pattern << (8 * filled);
  using Halves = uint64_t __attribute__((vector_size(kCopyStep)));
  const Halves vector = {static_cast<uint64_t>(pattern), static_cast<uint64_t>(pattern >> 64)};
  const size_t step = kWholePeriods[period];
  for (size_t at = 0; at < length; at += step) std::memcpy(to + at, &vector, sizeof vector);
}

struct Lz4Sequence {
  const char* literals;
  size_t literal_bytes;
  /// Zero for the last sequence.
  size_t match_bytes;
  size_t distance;
};

// It never reads outside the block.
class Lz4Sequences {
 public:
  explicit Lz4Sequences(std::string_view stored) : in_(stored.data()), end_(in_ + stored.size()) {}

  // Takes the next sequence if it is short and far from the end, so that no byte needs a check.
  [[gnu::always_inline]] bool take_short(Lz4Sequence& next) {
    constexpr int kLongest = 2 + (15 + 254) + 3;
    if (end_ - in_ < kLongest + kDecodingSlack) return false;
    const size_t token = byte_at(in_);
    const char* literals = in_ + 1;
    size_t count = token >> 4;
    if (count == 15) {
      if (byte_at(literals) == 255) return false;
      count += byte_at(literals++);
    }
    const char* rest = literals + count + 2;
    size_t length = token & 15;
    if (length == 15) {
      if (byte_at(rest) == 255) return false;
      length += byte_at(rest++);
    }
    next = {literals, count, length + 4, distance_at(literals + count)};
    in_ = rest;
    return true;
  }

  // Returns false if the block ends within the sequence.
  [[gnu::always_inline]] bool take(Lz4Sequence& next) {
    if (in_ == end_) return false;
    const size_t token = byte_at(in_++);
    size_t count = token >> 4;
    if (!extend(count) || count > static_cast<size_t>(end_ - in_)) return false;
    next = {in_, count, 0, 0};
    in_ += count;
    if (end_ - in_ < 2) return in_ == end_;
    next.distance = distance_at(in_);
    in_ += 2;
    count = token & 15;
    if (!extend(count)) return false;
    next.match_bytes = count + 4;
    return true;
  }

 private:
  static size_t byte_at(const char* place) { return static_cast<uint8_t>(*place); }
  static size_t distance_at(const char* place) { return byte_at(place) | byte_at(place + 1) << 8; }

  [[gnu::always_inline]] bool extend(size_t& length) {
    for (bool more = length == 15; more; more = byte_at(in_++) == 255) {
      if (in_ == end_) return false;
      length += byte_at(in_);
    }
    return true;
  }

  const char* in_;
  const char* end_;
};

}  // namespace

bool has_lz4_rows(std::string_view stored) {
  constexpr int kSampled = 24;
  constexpr size_t kLongRow = 128;
  Lz4Sequences sequences(stored);
  int alike = 0;
  size_t previous = 0;
  size_t literals = 0;
  Lz4Sequence next{};
  for (int i = 0; i < kSampled && sequences.take(next); ++i) {
    const size_t bytes = next.literal_bytes + next.match_bytes;
    alike += int{bytes == previous && bytes > kCopyStep};
    previous = bytes;
    literals += next.literal_bytes;
  }
  return alike >= kSampled / 4 || literals >= kSampled * kLongRow;
}

int64_t decode_lz4_rows(std::string_view stored, std::span<char> out, int64_t needed) {
  Lz4Sequences sequences(stored);
  char* const start = out.data();
  const size_t enough = needed < std::ssize(out) ? needed : SIZE_MAX;
  size_t done = 0;
  // Of the last match.
  size_t last_at = 0;
  size_t last_from = 0;
  size_t last_bytes = 0;
  for (Lz4Sequence next{}; done < enough;) {
    if (sequences.take_short(next)) [[likely]] {
      __builtin_prefetch(next.literals + kPrefetchDistance);
      if (next.literal_bytes > out.size() - done) return -1;
      copy_in_steps<2 * kCopyStep>(start + done, next.literals, next.literal_bytes);
    } else {
      if (!sequences.take(next) || next.literal_bytes > out.size() - done) return -1;
      prefetch_past(next.literals + next.literal_bytes, next.literal_bytes);
      std::memcpy(start + done, next.literals, next.literal_bytes);
      if (next.match_bytes == 0) return static_cast<int64_t>(done + next.literal_bytes);
    }
    const size_t at = done + next.literal_bytes;
    done = at + next.match_bytes;
    if (done > out.size() || next.distance - 1 >= at) return -1;
    // Without a branch, which would often be mispredicted.
    const size_t from = at - next.distance;
    const size_t repeats = -size_t{((from ^ last_at) | size_t{next.match_bytes > last_bytes}) == 0};
    last_from = (last_from & repeats) | (from & ~repeats);
    last_at = at;
    last_bytes = next.match_bytes;
    if (next.distance < kCopyStep) [[unlikely]] {
      repeat_period(start + at, next.distance, next.match_bytes);
    } else {
      copy_in_steps<kCopyStep>(start + at, start + last_from, next.match_bytes);
    }
  }
  return static_cast<int64_t>(done);
}

}  // namespace shardsmith
