// A control byte below 32 is followed by that many literals and one more. Any other holds a match's
// length less 2 in its high 3 bits, where 7 says that further bytes add to it, and the high 5 bits
// of its distance less 1, whose low 8 come next. BloscLZ adds bytes to a length for as long as they
// are 255, follows the greatest distance with 16 more bits, and ignores the first byte's high bits.

#include "formats/fastlz.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace shardsmith {
namespace {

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

template <bool kBlosc>
size_t decode(std::string_view stored, std::span<char> out) {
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

}  // namespace

size_t decode_lzf(std::string_view stored, std::span<char> out) {
  return decode<false>(stored, out);
}
size_t decode_blosclz(std::string_view stored, std::span<char> out) {
  return decode<true>(stored, out);
}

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

}  // namespace shardsmith
