#include "formats/hdf5/metadata/checksum.h"

#include <array>
#include <bit>
#include <cstring>

namespace shardsmith::hdf5 {

uint32_t lookup3(std::string_view bytes) {
  uint32_t a = 0xDEADBEEF + static_cast<uint32_t>(bytes.size());
  uint32_t b = a;
  uint32_t c = a;
  if (bytes.empty()) return c;
  const auto add = [&](size_t count) {
    std::array<uint32_t, 3> words{};
    std::memcpy(words.data(), bytes.data(), count);
    a += words[0];
    b += words[1];
    c += words[2];
  };
  // Each step turns the three words round by one.
  const auto mix = [](uint32_t& first, uint32_t second, uint32_t& third, int bits) {
    first = (first - third) ^ std::rotl(third, bits);
    third += second;
  };
  for (; bytes.size() > 12; bytes.remove_prefix(12)) {
    add(12);
    mix(a, b, c, 4);
    mix(b, c, a, 6);
    mix(c, a, b, 8);
    mix(a, b, c, 16);
    mix(b, c, a, 19);
    mix(c, a, b, 4);
  }
  add(bytes.size());
  const auto finish = [](uint32_t& word, uint32_t last, int bits) {
    word = (word ^ last) - std::rotl(last, bits);
  };
  finish(c, b, 14);
  finish(a, c, 11);
  finish(b, a, 25);
  finish(c, b, 16);
  finish(a, c, 4);
  finish(b, a, 14);
  finish(c, b, 24);
  return c;
}

}  // namespace shardsmith::hdf5
